#pragma once

// The quick part of the search for impulses (suspects.hpp). Most of a busy site's impulses are lone spikes:
// one spectrum in a few channels, with nothing lit around them. No sweep can fit such a box better, so it is
// a suspect without the finder's trials (finder.hpp). One thread judges each, and whatever is in doubt is
// left to the finder.
//
//                    -3 -2 -1  0 +1 +2 +3   spectra
//     upper flank     .  .  .  .  .  .  .
//     the spike       .  .  .  #  .  .  .       each . has as many channels as the spike, and must be dark
//     lower flank     .  .  .  .  .  .  .
//
// A back end first runs a LoneSpikeJudge in every spectrum, and then take_lone_spike() for every suspect.

#include "pipeline/pulse/cleaning/box_delay.hpp"
#include "pipeline/pulse/cleaning/suspect_chunk.hpp"

namespace beamsift {

// The sum of some channels in one spectrum.
BEAMSIFT_KERNEL inline GroupSum sum_at(const SuspectChunk& chunk, IntRange channels, int time) {
  int sum = 0;
  int count = 0;
  for (int channel = channels.begin; channel < channels.end; ++channel) {
    const std::int16_t sample = chunk.cleaned.row(chunk.beam, channel)[time];
    sum += zero_if_absent(sample);
    count += sample == kAbsent ? 0 : 1;
  }
  return {static_cast<float>(sum) / kHistorySigma, static_cast<float>(count)};
}

// Judges one spectrum of one beam. The search must outlive it.
class LoneSpikeJudge {
 public:
  BEAMSIFT_KERNEL LoneSpikeJudge(const ImpulseSearch& search, int beam, int time)
      : search_(search), chunk_(SuspectChunk::of(search, beam)), time_(time) {}

  // Calls found(suspect) if the spectrum has a lone spike.
  template <class Found>
  BEAMSIFT_KERNEL void run(const Found& found) const {
    const IntRange groups = lone_groups();
    if (groups.empty() || is_part_of_wider(groups)) return;
    const IntRange own = brightest_channels(groups);
    const GroupSum total = sum_at(chunk_, own, time_);
    const float power = signed_power(total.sum, total.count);
    if (power < kAlarmSnr * kAlarmSnr || !is_dark_around(own)) return;
    const BoxDelay delay = delay_of(own);
    if (delay.may_reach(search_.sure_delay)) return;
    const IntRange spectra{time_, time_ + 1};
    const ChunkBox region{spectra.widened(1), with_wings(own, groups)};
    float samples = 0;
    for (int time = region.spectra.begin; time < region.spectra.end; ++time)
      samples += sum_at(chunk_, region.channels, time).count;
    found(ImpulseSuspect{ChunkBox{spectra, own}.of_beam(chunk_.beam), region.of_beam(chunk_.beam),
                         static_cast<Index>(samples), time_ - chunk_.cleaned.chunk, sqrtf(power),
                         delay.is_surely_under(search_.sure_delay), false});
  }

 private:
  static constexpr int kReach = 3;  // in spectra
  static constexpr int kMostGroups = 2;
  // A spike may reach this many rows into a group in which no cell passed the spike test.
  static constexpr int kOverhang = kGroupRows / 4;
  static constexpr int kMostSpikeRows = 12;

  BEAMSIFT_KERNEL IntRange band() const { return {0, chunk_.cleaned.channels}; }
  BEAMSIFT_KERNEL static bool is_lit(GroupSum box, float snr) {
    return box.sum * fabsf(box.sum) > snr * snr * box.count;
  }

  // The first run of groups that passed the spike test, if no other did within two groups and two spectra. So
  // no two lone spikes touch the same sum of a group.
  BEAMSIFT_KERNEL IntRange lone_groups() const {
    const std::uint32_t* spikes = search_.alarms.of_beam(chunk_.beam).spikes + time_;
    if (*spikes == 0 || time_ < kReach || time_ + kReach >= chunk_.cleaned.chunk) return {};
    int first = 0;
    while ((*spikes >> first & 1) == 0) ++first;
    const IntRange groups{first, first + ((*spikes >> first & 2) == 0 ? 1 : kMostGroups)};
    const std::uint32_t others =
        (*spikes & ~group_bits(groups)) | spikes[-2] | spikes[-1] | spikes[1] | spikes[2];
    return (others & group_bits(groups.widened(2))) == 0 ? groups : IntRange{};
  }

  // Whether the spectrum is lit in any run of groups that adjoins those.
  BEAMSIFT_KERNEL bool is_part_of_wider(IntRange groups) const {
    constexpr float kLitSnr = 3.5F;  // which noise gives to a few spectra in a thousand
    const GroupSum* sums = chunk_.groups + Index{time_} * kGroups;
    GroupSum below{0, 0};
    GroupSum above{0, 0};
    bool lit = false;
    for (int group = groups.begin - 1; group >= 0; --group)
      lit = is_lit(below = below + sums[group], kLitSnr) || lit;
    for (int group = groups.end; group < kGroups; ++group)
      lit = is_lit(above = above + sums[group], kLitSnr) || lit;
    return lit;
  }

  // The best run of rows in and beside those groups, or nothing if it is one row or too many.
  BEAMSIFT_KERNEL IntRange brightest_channels(IntRange groups) const {
    const int overhang = band().end / kGroups / step_ * kOverhang / kGroupRows;
    const IntRange reach = chunk_.channels_of(groups).widened(overhang * step_).within(band());
    const auto channels_of = [&](IntRange rows) {
      return rows.scaled(step_).shifted(reach.begin).within(reach);
    };
    const int count = reach.shifted(-reach.begin).blocks(step_).end;
    GroupSum rows[kMostGroups * kGroupRows + 2 * kOverhang];
    RunBounds bounds;
    for (int row = 0; row < count; ++row)
      bounds = bounds + RunBounds::of(rows[row] = sum_at(chunk_, channels_of({row, row + 1}), time_));
    PlaceRun best{0, 1, 0};
    for (int row = 0; row < count; ++row)
      best = JoinByMost{}(best, best_run_from<1>(rows, count, row, bounds));
    return best.size > 1 && best.size <= kMostSpikeRows
               ? channels_of(IntRange{0, best.size}.shifted(best.first))
               : IntRange{};
  }

  BEAMSIFT_KERNEL bool is_dark_around(IntRange own) const {
    // Two flanks under this S/N raise the S/N squared of a box of kAlarmSnr by under 9, which the finder
    // allows.
    constexpr float kLitSnr = 2.8F;
    bool lit = false;
    for (int side = -1; side <= 1; ++side) {
      const IntRange channels = own.shifted(side * own.size()).within(band());
      for (int time = time_ - kReach; time <= time_ + kReach; ++time)
        lit = (is_lit(sum_at(chunk_, channels, time), kLitSnr) && (side != 0 || time != time_)) || lit;
    }
    return !lit;
  }

  // Adds the row on either side if it is lit, as where the spike ends inside it.
  BEAMSIFT_KERNEL IntRange with_wings(IntRange own, IntRange groups) const {
    const IntRange wide =
        own.widened(step_).within(chunk_.channels_of(groups.widened(1).within({0, kGroups})));
    const auto is_wing = [&](IntRange row) { return is_lit(sum_at(chunk_, row, time_), kWingSnr); };
    return {is_wing({wide.begin, own.begin}) ? wide.begin : own.begin,
            is_wing({own.end, wide.end}) ? wide.end : own.end};
  }

  BEAMSIFT_KERNEL BoxDelay delay_of(IntRange own) const {
    return BoxDelay::fit([&](const auto& term) {
      DelaySums total{0, 0, 0};
      for (int first = own.begin; first < own.end; first += step_) {
        const IntRange row = IntRange{first, first + step_}.within(own);
        const double share = chunk_.mean_share(row);
        for (int along = -1; along <= 1; ++along)
          total = total + term(BoxSum::of(sum_at(chunk_, row, time_ + along)), share, along);
      }
      return total;
    });
  }

  const ImpulseSearch& search_;
  SuspectChunk chunk_;
  int time_;
  int step_ = band().blocks(kGroups * kGroupRows).end;  // the channels in a row
};

// Takes a lone spike's region out of the groups' sums and the spikes, and marks its samples. mark(word, bits)
// must add bits to a word of ChannelRows::missing, which other spikes may share.
template <class Mark>
BEAMSIFT_KERNEL inline void take_lone_spike(const ImpulseSearch& search, const ImpulseSuspect& suspect,
                                            const Mark& mark) {
  const SampleBox& region = suspect.region;
  const SuspectChunk chunk = SuspectChunk::of(search, region.beam);
  const IntRange channels = IntRange{0, region.channels}.shifted(region.first_channel);
  const IntRange spectra = region.times();
  const IntRange groups = chunk.groups_of(channels);
  for (int group = groups.begin; group < groups.end; ++group) {
    for (int time = spectra.begin; time < spectra.end; ++time) {
      GroupSum& cell = chunk.groups[Index{time} * kGroups + group];
      cell = cell - sum_at(chunk, channels.within(chunk.channels_of({group, group + 1})), time);
    }
  }
  search.alarms.of_beam(region.beam).spikes[suspect.box.first_spectrum] &= ~group_bits(groups);
  const IntRange words = spectra.blocks(kWordSpectra);
  for (int channel = channels.begin; channel < channels.end; ++channel) {
    for (int word = words.begin; word < words.end; ++word)
      mark(chunk.rows.missing_in(chunk.item(channel))[word], bits_of(spectra, word));
  }
}

}  // namespace beamsift
