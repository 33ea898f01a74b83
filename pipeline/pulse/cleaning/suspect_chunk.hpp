#pragma once

#include "pipeline/pulse/cleaning/box_sums.hpp"

namespace beamsift {

// A box in one group is examined in rows of so many channels that the group has about this many.
constexpr int kGroupRows = 32;
// What adjoins a box is removed with it from this S/N on, which noise gives to one in 44.
constexpr float kWingSnr = 2;

BEAMSIFT_KERNEL inline std::uint32_t group_bits(IntRange groups) {
  static_assert(kGroups == kWordSpectra);
  return bits_of(groups, 0);
}

// One beam's cleaned chunk, as the search for impulses sees it. The search takes each suspect out of
// `groups`, and marks its samples in `rows.missing`. The cleaned samples themselves stay as they are.
struct SuspectChunk {
  ChunkSamples cleaned;
  ChannelRows rows;
  int beam;
  GroupSum* groups;  // [spectrum][group]
  // For each channel and for the end of the band, the sum of the shares (dispersion.hpp) of the channels
  // below it.
  const double* share_totals;

  BEAMSIFT_KERNEL static SuspectChunk of(const ImpulseSearch& search, int beam) {
    return {search.cleaned, search.rows, beam, search.alarms.of_beam(beam).groups, search.share_totals};
  }

  BEAMSIFT_KERNEL Index item(int channel) const { return Index{beam} * cleaned.channels + channel; }
  BEAMSIFT_KERNEL IntRange channels_of(IntRange some) const {
    return channels_of_groups(cleaned.channels, some);
  }
  // The groups that have any of those channels.
  BEAMSIFT_KERNEL IntRange groups_of(IntRange channels) const {
    return {((channels.begin + 1) * kGroups - 1) / cleaned.channels,
            (channels.end * kGroups - 1) / cleaned.channels + 1};
  }

  // These two are as in Dispersion.
  BEAMSIFT_KERNEL double mean_share(IntRange channels) const {
    return (share_totals[channels.end] - share_totals[channels.begin]) / static_cast<double>(channels.size());
  }
  BEAMSIFT_KERNEL double share_per_channel(IntRange channels) const {
    const IntRange around = channels.widened(1).within({0, cleaned.channels});
    return (mean_share({around.begin, around.begin + 1}) - mean_share({around.end - 1, around.end})) /
           static_cast<double>(around.size() - 1);
  }

  // So many spectra of a channel are read at once.
  static constexpr int kRead = 8;
  struct Sums {
    int sums[kRead];  // in the unit of the cleaned samples
    int counts[kRead];

    BEAMSIFT_KERNEL GroupSum at(int i) const {
      return {static_cast<float>(sums[i]) / kHistorySigma, static_cast<float>(counts[i])};
    }
  };

  // Sums some channels of one group, without the suspects, in each of the kRead spectra from a multiple of
  // kRead.
  BEAMSIFT_KERNEL Sums sum_channels(IntRange channels, int time) const {
    struct alignas(2 * kRead) Samples {
      std::int16_t at[kRead];
    };
    Sums total{};
    for (int channel = channels.begin; channel < channels.end; ++channel) {
      const Samples samples = *reinterpret_cast<const Samples*>(cleaned.row(beam, channel) + time);
      const std::uint32_t missing = rows.missing_from(item(channel), time);
      for (int i = 0; i < kRead; ++i) {
        const int present = static_cast<int>(samples.at[i] != kAbsent) & static_cast<int>(~missing >> i);
        total.sums[i] += samples.at[i] & -present;
        total.counts[i] += present;
      }
    }
    return total;
  }
};

}  // namespace beamsift
