#pragma once

// The arrays of the pulse search's cleaning, which scales each channel to unit noise and removes
// interference, one chunk at a time. channels.hpp, common_mode.hpp and impulses.hpp have its steps, which
// both back ends run. docs/pulse-search.md lists the rules. A single burst, however bright, must set off none
// of them.
//
// A step that takes an `item` does one element of an array of Cleaning, such as one channel of one beam. A
// back end runs it for every item, in any order.

#include "pipeline/samples/encoding.hpp"
#include "pipeline/samples/plane.hpp"

namespace beamsift {

// A slice is a sixteenth of a chunk's time. Each channel's mean and variance are measured in every slice.
constexpr int kSlices = 16;
// The first pass builds its sub-bands from eighths of the band, and impulses are judged by its quarters.
constexpr int kEighths = 8;
constexpr int kQuarters = 4;
constexpr int kWidestImpulse = 32;  // in spectra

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
  float score;     // the last chunk's scatter of slices, about 1 in noise
  float unrest;    // a running mean of `score`, less 1
  int live;        // whether it was usable when it last had data
};

enum class ChannelUse : std::uint8_t { empty, flagged, used };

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

// The totals of one spectrum's samples in each quarter of the band, in standard deviations.
struct QuarterSums {
  float sums[kQuarters];
  float counts[kQuarters];
  float lows[kQuarters];  // the squares of the negative samples, which measure the noise and no pulse
};

// What a beam remembers of interference that moves its whole band together. It starts as zeros.
struct CommonMode {
  unsigned high_chunks;  // a bit for each chunk with many high spectra; bit 0 is the newest
  int subtract;          // 1 if the latest chunk has its common mode subtracted
};

// Stands in `tallies` for a spectrum that was removed as an impulse or a dropout.
constexpr int kImpulseTally = -1;

// One chunk of a group of beams, on its way from `plane`, which is [beam][spectrum][channel], to `cleaned`.
// All pointers are to the back end's memory. Arrays about channels are [beam][channel], and those about
// spectra are [beam][spectrum].
struct Cleaning {
  Plane plane;
  ChunkSamples cleaned;
  float saturated;
  bool enabled;                     // if not, samples are only scaled
  float impulse_delays[kQuarters];  // [quarter]: its delay in spectra, at the highest DM of an impulse
  Slice* slices;                    // [beam][slice][channel]
  const ChannelState* earlier_states;
  ChannelState* states;
  ChannelScales scales;
  ChannelUse* uses;
  int* live;  // [beam][eighth]: how many of its channels are in use
  QuarterSums* quarters;
  CommonMode* modes;       // [beam]
  float* means;            // across the band, before any is subtracted
  float* weights;          // [beam][spectrum][quarter]; NaN in an impulse
  std::uint8_t* impulses;  // the width of the impulse that starts at each spectrum, or 0
  int* tallies;            // each spectrum's usable samples, or kImpulseTally

  // Set for the second measurement of a chunk. Only beams whose common mode was subtracted need that, and the
  // others are skipped.
  bool again;

  BEAMSIFT_KERNEL bool skips(Index beam) const { return again && modes[beam].subtract == 0; }
  BEAMSIFT_KERNEL Range quarter(int index) const {
    return {eighth_edge(2 * index), eighth_edge(2 * index + 2)};
  }
  BEAMSIFT_KERNEL Index channel_count() const { return Index{cleaned.beams} * cleaned.channels; }
  BEAMSIFT_KERNEL int eighth_edge(int eighth) const { return cleaned.channels * eighth / kEighths; }
};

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
