#pragma once

// The arrays of the pulse search's cleaning, which scales each channel to unit noise and removes
// interference, one chunk at a time. docs/pulse-search.md lists the rules. A single burst, however bright,
// must set off none of them.
//
//     channels.hpp      follows each channel's baseline and noise, and flags restless channels
//     common_mode.hpp   subtracts what moves the whole band together; the host decides (hum.hpp)
//     swells.hpp        subtracts what rises and falls slowly in a channel
//     spectra.hpp       removes dropouts, and scales down rises in the noise
//     alarms.hpp        says where the cleaned chunk is bright; the host decides (impulses.hpp)
//
// A step that takes an `item` does one element of an array of Cleaning, such as one channel of one beam. A
// back end runs it for every item, in any order.

#include "pipeline/samples/encoding.hpp"
#include "pipeline/samples/plane.hpp"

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
struct Slice {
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

  BEAMSIFT_KERNEL void add(float sample) {
    pivot = std::isnan(pivot) ? sample : pivot;
    const float distance = std::isnan(sample) ? 0 : sample - pivot;
    sum += distance;
    squares += distance * distance;
    count += std::isnan(sample) ? 0.0F : 1.0F;
    lowest = distance < lowest ? distance : lowest;
    highest = distance > highest ? distance : highest;
  }

  BEAMSIFT_KERNEL float variance() const { return (squares - sum * sum / count) / (count - 1); }

  // Makes the Slice. A bright pulsar is in every slice, so a median over the slices would not leave it out.
  // So if the samples reach much further above their mean than below it, the slice is read again from
  // `column`, without its peaks. That result is used if it more than halves the variance.
  BEAMSIFT_KERNEL Slice finish(const float* column, Index pitch, int length) const {
    const float mean = sum / count;
    const Slice slice{pivot + mean, variance(), variance(), count};
    if (!(highest - mean > 2.5F * (mean - lowest))) return slice;
    const float limit = slice.mean + 1.5F * (mean - lowest);
    SliceSums quiet;
    for (int i = 0; i < length; ++i) quiet.add(column[i * pitch] < limit ? column[i * pitch] : NAN);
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
  float
      swell;  // by how much more they strayed from the baseline than from a smooth curve, or than noise would
  float wander;  // a running mean of `swell`
  int live;      // whether it was usable when it last had data
};

// A `swelling` channel is used too, once its swell has been subtracted.
enum class ChannelUse : std::uint8_t { empty, flagged, used, swelling };

// Converts a raw sample to standard deviations from its channel's baseline, which is a straight line through
// the chunk. The arrays are [beam][channel]. The gain is NaN in a channel that is not used.
struct ChannelScales {
  float* start;
  float* slope;  // per spectrum
  float* gain;

  BEAMSIFT_KERNEL float apply(Index channel, int spectrum, float sample) const {
    return (sample - start[channel] - slope[channel] * static_cast<float>(spectrum)) * gain[channel];
  }
};

// The totals of one spectrum's samples in each eighth of the band, in standard deviations.
struct alignas(16) EighthSums {
  float sums[kEighths];
  float counts[kEighths];
  float lows[kEighths];  // the squares of the negative samples, which measure the noise and no pulse
};

// How far the whole band is above its baseline in one spectrum, in one channel's standard deviations. All are
// NaN if the spectrum has no data.
struct BandLevel {
  float level;  // the median over the band's eighths
  float error;  // that white noise gives `level`
  float mean;   // over all channels
};

// Which side of the baseline a BandLevel is on, if it is plainly on one.
enum class Excursion : std::uint8_t { absent, low, lowish, none, high };

// Noise is lowish or low in 0.13% of spectra, and low or high in 0.003% each.
BEAMSIFT_KERNEL inline Excursion excursion_of(BandLevel band) {
  if (std::isnan(band.level)) return Excursion::absent;
  if (band.level < -3 * band.error) return band.level < -4 * band.error ? Excursion::low : Excursion::lowish;
  return band.level > 4 * band.error ? Excursion::high : Excursion::none;
}

// What is subtracted from a beam's chunk, of the interference that moves its whole band together.
enum class CommonMode : std::uint8_t { none, hum, whole };

// What the host has decided about one beam's chunk.
struct Treatment {
  CommonMode mode;
  bool again;  // its channels are measured a second time, for a common mode or for swells
};

// A sum of `count` cleaned samples, in standard deviations.
struct alignas(8) GroupSum {
  float sum;
  float count;
};

// Samples of one beam's cleaned chunk that are to be made absent.
struct ImpulseMask {
  int beam;
  int first_channel;
  int channels;
  int first_spectrum;
  int spectra;
};

// Stands in `tallies` for a spectrum that was removed as a dropout.
constexpr int kDropoutTally = -1;

// One chunk of a group of beams, on its way from `plane`, which is [beam][spectrum][channel], to `cleaned`.
// All pointers are to the back end's memory. Arrays about channels are [beam][channel], and those about
// spectra are [beam][spectrum].
struct Cleaning {
  Plane plane;
  ChunkSamples cleaned;
  float saturated;
  bool enabled;   // if not, samples are only scaled
  Slice* slices;  // [beam][slice][channel]
  const ChannelState* earlier_states;
  ChannelState* states;
  ChannelScales scales;
  ChannelUse* uses;
  int* live;  // [beam][eighth]: how many of its channels are in use
  EighthSums* eighths;
  BandLevel* levels;      // the host replaces each `level` with what is to be subtracted
  Excursion* excursions;  // of the levels, which the host then seldom needs
  Treatment* treatments;  // [beam]
  float* weights;         // [beam][spectrum][quarter]; NaN in a dropout
  int* tallies;           // each spectrum's usable samples, or kDropoutTally
  GroupSum* groups;       // [beam][spectrum][group]
  std::uint8_t* alarms;   // [beam][alarm], as alarms.hpp numbers them

  // Set for the second measurement of a chunk, which skips the beams that do not need it.
  bool again;

  BEAMSIFT_KERNEL bool skips(Index beam) const { return again && !treatments[beam].again; }
  BEAMSIFT_KERNEL Range eighth(int index) const { return {eighth_edge(index), eighth_edge(index + 1)}; }
  BEAMSIFT_KERNEL Range quarter(int index) const {
    return {eighth_edge(2 * index), eighth_edge(2 * index + 2)};
  }
  BEAMSIFT_KERNEL Index channel_count() const { return Index{cleaned.beams} * cleaned.channels; }
  BEAMSIFT_KERNEL int eighth_edge(int eighth) const { return cleaned.channels * eighth / kEighths; }
};

// The channels of some of a band's kGroups groups. In a band of fewer channels, some groups are empty.
BEAMSIFT_KERNEL inline Range channels_of_groups(Index channels, Range groups) {
  return {channels * groups.begin / kGroups, channels * groups.end / kGroups};
}

// Marks the runs of kPaddingRun or more equal samples as missing. The item is a channel.
BEAMSIFT_KERNEL inline void blank_runs(const Cleaning& cleaning, Index item) {
  const int chunk = cleaning.cleaned.chunk;
  const Index width = cleaning.plane.width;
  float* column = cleaning.plane.row(item / width * chunk) + item % width;
  constexpr int kProbesAtOnce = 8;  // so that their loads overlap
  for (int first = 0; first < chunk; first += kProbesAtOnce * kPaddingProbe) {
    unsigned suspects = 0;
    for (int i = 0; i < kProbesAtOnce; ++i) {
      const float* probe = column + (first + i * kPaddingProbe) * width;
      const bool flat = probe[0] == probe[(kPaddingProbe - 1) * width];
      suspects |= static_cast<unsigned>(flat) << i;
    }
    for (int low = first; suspects != 0; suspects >>= 1, low += kPaddingProbe) {
      const float value = column[low * width];
      if ((suspects & 1) == 0 || value == cleaning.saturated) continue;
      Range run{low, low};
      while (run.end < chunk && column[run.end * width] == value) ++run.end;
      if (run.size() < kPaddingProbe) continue;
      while (run.begin > 0 && column[(run.begin - 1) * width] == value) --run.begin;
      for (Index i = run.begin; run.size() >= kPaddingRun && i < run.end; ++i) column[i * width] = NAN;
    }
  }
}

}  // namespace beamsift
