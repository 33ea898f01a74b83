#pragma once

// RFI cleaning, a chunk at a time. docs/pulse-search.md gives the reasons for each rule. A single burst,
// however bright, must pass them all.

#include "pipeline/samples/encoding.hpp"
#include "pipeline/samples/plane.hpp"

namespace beamsift {

constexpr int kSlices = 16;
// The band is cut into this many parts, from which the first pass builds its sub-bands.
constexpr int kEighths = 8;
constexpr int kQuarters = 4;
constexpr int kWidestImpulse = 32;

// One chunk of some beams: [beam][channel][time], by rising frequency.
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
  float mean;      // without its pulses
  float variance;  // with them
  float quiet_variance;
  float count;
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

  // A bright pulsar is in every slice, so a lopsided one is read again, from `column`, without its peaks.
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

// Makes sigmas of a sample. The gain is NaN in a channel that is not used.
struct ChannelScales {
  float* start;
  float* slope;  // per spectrum
  float* gain;

  BEAMSIFT_KERNEL float apply(Index channel, int spectrum, float sample) const {
    return (sample - start[channel] - slope[channel] * static_cast<float>(spectrum)) * gain[channel];
  }
};

// Of one spectrum's samples, in sigmas.
struct QuarterSums {
  float sums[kQuarters];
  float counts[kQuarters];
  float lows[kQuarters];  // the squares of the negative ones, which measure the noise and no pulse
};

// All zeros is a beam that has had none.
struct CommonMode {
  unsigned high_chunks;  // a bit for each, the newest lowest
  int subtract;
};

constexpr int kImpulseTally = -1;

// Cleans the plane, [beam][spectrum][channel], into `cleaned`. Arrays are [beam][channel]
// or [beam][spectrum].
struct Cleaning {
  Plane plane;
  ChunkSamples cleaned;
  float saturated;
  bool enabled;                     // if not, samples are only scaled
  float impulse_delays[kQuarters];  // each quarter's, in spectra, at the highest DM that is removed as an
                                    // impulse
  Slice* slices;                    // [beam][slice][channel]
  const ChannelState* earlier_states;
  ChannelState* states;
  ChannelScales scales;
  ChannelUse* uses;
  int* live;  // [beam][eighth]: a count of channels
  QuarterSums* quarters;
  CommonMode* modes;       // [beam]
  float* means;            // across the band, before any is subtracted
  float* weights;          // [beam][spectrum][quarter]; NaN in an impulse
  std::uint8_t* impulses;  // the width of the one that starts here
  int* tallies;            // each spectrum's usable samples, or kImpulseTally

  // Set for the second measurement of a chunk, which only beams that lost their common mode need.
  bool again;

  BEAMSIFT_KERNEL bool skips(Index beam) const { return again && modes[beam].subtract == 0; }
  BEAMSIFT_KERNEL Range quarter(int index) const {
    return {eighth_edge(2 * index), eighth_edge(2 * index + 2)};
  }
  BEAMSIFT_KERNEL Index channel_count() const { return Index{cleaned.beams} * cleaned.channels; }
  BEAMSIFT_KERNEL int eighth_edge(int eighth) const { return cleaned.channels * eighth / kEighths; }
};

// Marks as missing the runs of kPaddingRun equal samples in one channel.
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
