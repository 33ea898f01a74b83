#pragma once

// The arrays of the pulse search's cleaning, which scales each channel to unit noise and removes
// interference, one chunk at a time. docs/pulse-search.md lists the rules. A single burst, however bright,
// must set off none of them.
//
//     rows.hpp          holds the raw samples by channel, and marks those that are missing or are padding
//     channels.hpp      follows each channel's baseline and noise, and flags restless channels
//     hum.hpp           decides what to subtract of what moves the whole band together
//     common_mode.hpp   fits that to each channel
//     swells.hpp        fits what rises and falls slowly in a channel
//     spectra.hpp       removes dropouts, and scales down rises in the noise
//     alarms.hpp        says where the cleaned chunk is bright
//     spikes.hpp        says where it is bright in only a few channels
//     lone_spikes.hpp   takes the plainest of those
//     suspects.hpp      finds the undispersed boxes there; the host decides (impulses.hpp)
//
// No step changes the raw samples. What is to be subtracted from a channel goes into its ChannelScale, which
// is applied whenever the channel is read. So 8-bit samples stay 8 bits wide until the cleaned ones are
// written.
//
// A step that takes an `item` does one element of an array of Cleaning, such as one channel of one beam. A
// back end runs it for every item, in any order.

#include "pipeline/pulse/cleaning/rows.hpp"
#include "pipeline/pulse/cleaning/spikes.hpp"

namespace beamsift {

// A slice is a sixteenth of a chunk's time. Each channel's mean and variance are measured in every slice.
constexpr int kSlices = 16;
// The first pass builds its sub-bands from eighths of the band, and rises in noise are judged by its
// quarters.
constexpr int kEighths = 8;
constexpr int kQuarters = 4;
// Impulses are sought in this many equal groups of channels. The first pass searches no band much narrower
// than a group, so what is faint in every group gives it no seed.
constexpr int kGroups = 32;

// A view of one chunk of some beams, as [beam][channel][time], by rising frequency. encoding.hpp gives the
// unit.
struct ChunkSamples {
  std::int16_t* samples;
  Index beam_samples;
  int beams;
  int channels;
  int chunk;

  BEAMSIFT_KERNEL std::int16_t* row(Index beam, Index channel) const {
    return samples + beam * beam_samples + channel * chunk;
  }
};

// One channel over one slice of a chunk.
struct alignas(16) Slice {
  float mean;            // without the slice's bright pulses, if SliceSums::finish() found any
  float variance;        // of all its samples
  float quiet_variance;  // without those pulses
  float count;           // of the samples that are present
};

// Sums of distances from `pivot`, a sample of the slice, which keeps the squares small.
struct SliceSums {
  float pivot = NAN;
  float sum = 0;
  float squares = 0;
  float count = 0;
  float lowest = 0;
  float highest = 0;

  // A NaN adds nothing.
  BEAMSIFT_KERNEL void add(float sample) {
    pivot = std::isnan(pivot) ? sample : pivot;
    add_distance(std::isnan(sample) ? 0 : sample - pivot);
    count += std::isnan(sample) ? 0.0F : 1.0F;
  }

  // The part of add() that is left if the sample and the pivot are present. The caller adds to `count`.
  BEAMSIFT_KERNEL void add_distance(float distance) {
    sum += distance;
    squares += distance * distance;
    lowest = fminf(distance, lowest);
    highest = fmaxf(distance, highest);
  }

  // These sums together with those of other samples of the slice.
  BEAMSIFT_KERNEL SliceSums with(const SliceSums& other) const {
    if (count == 0 || other.count == 0) return count == 0 ? other : *this;
    const float shift = other.pivot - pivot;
    return {pivot,
            sum + other.sum + shift * other.count,
            squares + other.squares + shift * (2 * other.sum + shift * other.count),
            count + other.count,
            lesser(lowest, other.lowest + shift),
            greater(highest, other.highest + shift)};
  }

  BEAMSIFT_KERNEL float variance() const { return (squares - sum * sum / count) / (count - 1); }

  // The Slice of all the samples.
  BEAMSIFT_KERNEL Slice plain() const { return {pivot + sum / count, variance(), variance(), count}; }

  // Whether the samples reach much further above their mean than below it.
  BEAMSIFT_KERNEL bool is_lopsided() const { return highest - sum / count > 2.5F * (sum / count - lowest); }

  // Makes the Slice. A bright pulsar is in every slice, so a median over the slices would not leave it out.
  // So if the slice is lopsided, it is summed again without
  // its peaks: sums_below(limit) must give the SliceSums of the samples under the limit. That result is used
  // if it more than halves the variance.
  template <class SumsBelow>
  BEAMSIFT_KERNEL Slice finish(const SumsBelow& sums_below) const {
    const float mean = sum / count;
    const Slice slice = plain();
    if (!is_lopsided()) return slice;
    const SliceSums quiet = sums_below(slice.mean + 1.5F * (mean - lowest));
    const bool pulsed = quiet.variance() > 0 && 2 * quiet.variance() < slice.variance;
    return pulsed ? Slice{quiet.pivot + quiet.sum / quiet.count, slice.variance, quiet.variance(), count}
                  : slice;
  }
};

// What a channel carries from chunk to chunk. All zeros is a channel that has had no data.
struct ChannelState {
  float baseline;  // the baseline at the end of the chunk
  float trend;     // per chunk
  float sigma;
  float chunks;    // since the baseline was started
  float surprise;  // the last chunk's distance from the prediction, in its standard errors
  float score;     // how restless the last chunk's slices were; about 1 in noise
  float unrest;    // a running mean of that, less 1
  float swell;   // how much more they strayed from the baseline than from a smooth curve, or than noise does
  float wander;  // a running mean of `swell`
};

// A `swelling` channel is used too, once its swell has been subtracted.
enum class ChannelUse : std::uint8_t { empty, flagged, used, swelling };

// Converts a channel's raw samples to standard deviations from its baseline, which is a straight line.
struct alignas(16) ChannelScale {
  float start;
  float slope;     // per spectrum
  float gain;      // NaN if the channel is not used
  float multiple;  // of the common mode, which the channel loses

  // The sample is `along` spectra from the start of the line, and the common mode is at `mode` there.
  BEAMSIFT_KERNEL float apply(float sample, int along, float mode) const {
    return (sample - start - slope * static_cast<float>(along) - multiple * mode) * gain;
  }
};

// The baseline of a swelling channel in one slice.
struct alignas(8) SliceRamp {
  float start;  // at the slice's first spectrum
  float slope;  // per spectrum
};

// The totals of one spectrum's samples in one eighth of the band, in standard deviations.
struct alignas(16) EighthSum {
  float sum;
  float count;
  float lows;  // the squares of the negative samples, which measure the noise and no pulse
};

// How far the whole band is above its baseline in one spectrum, in one channel's standard deviations. All are
// NaN if the spectrum has no data.
struct BandLevel {
  float level;  // the median over the band's eighths
  float error;  // that white noise gives `level`
  float mean;   // over all channels
};

// What is subtracted from a beam's chunk, of the interference that moves its whole band together.
enum class CommonMode : std::uint8_t { none, hum, whole };

// What hum.hpp has decided about one beam's chunk.
struct Treatment {
  CommonMode mode;
  bool again;  // its channels are measured a second time, for a common mode or for swells
};

// A sum of `count` cleaned samples, in standard deviations.
struct alignas(8) GroupSum {
  float sum;
  float count;

  BEAMSIFT_KERNEL GroupSum operator+(GroupSum other) const { return {sum + other.sum, count + other.count}; }
  BEAMSIFT_KERNEL GroupSum operator-(GroupSum other) const { return {sum - other.sum, count - other.count}; }
};

// Stands in `tallies` for a spectrum that was removed as a dropout.
constexpr int kDropoutTally = -1;

// The channels of some of a band's kGroups groups. In a band of fewer channels, some groups are empty.
template <class Integer = Index>
BEAMSIFT_KERNEL inline RangeOf<Integer> channels_of_groups(decltype(Integer{}) channels,
                                                           RangeOf<Integer> groups) {
  return {channels * groups.begin / kGroups, channels * groups.end / kGroups};
}

// An eighth of the band is this many whole groups.
constexpr int kEighthGroups = kGroups / kEighths;

// One chunk of a group of beams, on its way from `rows` to `cleaned`. All pointers are to the back end's
// memory. Arrays about channels are [beam][channel], and those about spectra are [beam][spectrum].
struct Cleaning {
  ChannelRows rows;
  ChunkSamples cleaned;
  bool enabled;   // if not, samples are only scaled
  Slice* slices;  // [beam][slice][channel]
  const ChannelState* earlier_states;
  ChannelState* states;
  ChannelScale* scales;  // from the chunk's start; the slope is NaN in a channel that has `ramps` instead
  SliceRamp* ramps;      // [beam][slice][channel]
  ChannelUse* uses;
  EighthSum* eighths;  // [beam][eighth][spectrum]
  BandLevel* levels;
  Treatment* treatments;  // [beam]
  float* modes;           // the common mode to subtract
  float* weights;         // [beam][spectrum][quarter]; NaN in a dropout
  int* tallies;           // each spectrum's usable samples, or kDropoutTally
  GroupSum* groups;       // [beam][spectrum][group]
  SpikeTest spike_test;
  std::uint32_t* spikes;  // a bit for each group in which a cell passes that test

  // Set from the second measurement of a chunk on, if it has one. Only then are `treatments` valid.
  bool again;
  bool any_mode;  // likewise, if any beam has a common mode

  BEAMSIFT_KERNEL bool has_mode(Index beam) const {
    return any_mode && treatments[beam].mode != CommonMode::none;
  }
  // The second measurement skips the beams that do not need it, and the slices of those with no common mode.
  BEAMSIFT_KERNEL bool skips(Index beam) const { return again && !treatments[beam].again; }
  BEAMSIFT_KERNEL bool keeps_slices(Index beam) const { return again && !has_mode(beam); }

  BEAMSIFT_KERNEL Index channel_count() const { return Index{cleaned.beams} * cleaned.channels; }
  BEAMSIFT_KERNEL Index spectrum_count() const { return Index{cleaned.beams} * cleaned.chunk; }
  BEAMSIFT_KERNEL int slice_spectra() const { return cleaned.chunk / kSlices; }
  BEAMSIFT_KERNEL Range group(Index index) const {
    return channels_of_groups(cleaned.channels, {index, index + 1});
  }
  // The halves of the groups count through the band.
  BEAMSIFT_KERNEL Range half_group(Index index) const {
    const Range whole = group(index / 2);
    const Index middle = (whole.begin + whole.end) / 2;
    return index % 2 == 0 ? Range{whole.begin, middle} : Range{middle, whole.end};
  }
  BEAMSIFT_KERNEL EighthSum* eighth(Index beam, Index index) const {
    return eighths + (beam * kEighths + index) * cleaned.chunk;
  }
  // The place of a channel's slice in `slices` and in `ramps`.
  BEAMSIFT_KERNEL Index slice_place(Index beam, int slice, Index channel) const {
    return (beam * kSlices + slice) * cleaned.channels + channel;
  }

  // Moves the start of a channel's entry of `scales` to spectrum `time`. The result holds to the end of that
  // spectrum's slice, which the caller names.
  BEAMSIFT_KERNEL ChannelScale scale_from(ChannelScale scale, Index beam, Index channel, int slice,
                                          int time) const {
    if (again && std::isnan(scale.slope)) {
      const SliceRamp ramp = ramps[slice_place(beam, slice, channel)];
      scale.start = ramp.start;
      scale.slope = ramp.slope;
      time -= slice * slice_spectra();
    }
    scale.start += scale.slope * static_cast<float>(time);
    return scale;
  }
};

}  // namespace beamsift
