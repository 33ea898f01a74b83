#pragma once

// RFI cleaning, a span at a time. docs/pulse-search.md gives the reasons for each rule. A single burst,
// however bright, must pass them all.

#include "pipeline/calibration/plane.hpp"
#include "pipeline/pulse/history.hpp"

namespace beamsift {

constexpr int kSlices = 16;
// The band is cut into this many parts, from which the first pass builds its sub-bands.
constexpr int kParts = 8;
constexpr int kQuarters = 4;
constexpr int kWidestImpulse = 32;

// One channel over one slice of a span.
struct Slice {
  float mean;
  float variance;
  float count;
};

// From the sums of the samples' distances from `pivot`, and of their squares.
BEAMSIFT_KERNEL inline Slice make_slice(float pivot, float sum, float squares, float count) {
  return {pivot + sum / count, (squares - sum * sum / count) / (count - 1), count};
}

// What a channel carries from span to span. All zeros is a channel that has had no data.
struct ChannelState {
  float level;  // the baseline at the end of the span
  float trend;  // per span
  float sigma;
  float spans;     // since the baseline was started
  float surprise;  // the last span's distance from the prediction, in its standard errors
  float score;     // the last span's scatter of slices, about 1 in noise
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

struct QuarterSums {
  float sums[kQuarters];
  float counts[kQuarters];
};

constexpr int kImpulseTally = -1;

// Cleans the plane, [beam][spectrum][channel], into the history's newest span. Arrays are [beam][channel]
// or [beam][spectrum].
struct Cleaning {
  Plane plane;
  History history;
  float saturated;
  bool enabled;        // if not, samples are only scaled
  int widest_impulse;  // 0 removes none
  Slice* slices;       // [beam][slice][channel]
  ChannelState* states;
  ChannelScales scales;
  ChannelUse* uses;
  int* live;  // [beam][part]: a count of channels
  QuarterSums* quarters;
  std::uint8_t* impulses;  // the width of the one that starts here
  int* tallies;            // each spectrum's usable samples, or kImpulseTally

  BEAMSIFT_KERNEL Index channel_count() const { return Index{history.beams} * history.channels; }
  BEAMSIFT_KERNEL int part_edge(int part) const { return history.channels * part / kParts; }
};

BEAMSIFT_KERNEL inline std::int16_t to_history(float sigmas) {
  constexpr float kLimit = kHistoryLimit;
  const float scaled = sigmas * kHistorySigma;
  const float bounded = scaled > kLimit ? kLimit : (scaled < -kLimit ? -kLimit : scaled);
  return static_cast<std::int16_t>(static_cast<int>(rintf(std::isnan(sigmas) ? kAbsent : bounded)));
}

// Marks as missing the runs of kPaddingRun equal samples in one channel.
BEAMSIFT_KERNEL inline void blank_runs(const Cleaning& cleaning, Index item) {
  const int span = cleaning.history.span;
  const Index width = cleaning.plane.width;
  float* column = cleaning.plane.row(item / width * span) + item % width;
  constexpr int kProbesAtOnce = 8;  // so that their loads overlap
  for (int first = 0; first < span; first += kProbesAtOnce * kPaddingProbe) {
    unsigned suspects = 0;
    for (int i = 0; i < kProbesAtOnce; ++i) {
      const float* probe = column + (first + i * kPaddingProbe) * width;
      const bool level = probe[0] == probe[(kPaddingProbe - 1) * width];
      suspects |= static_cast<unsigned>(level) << i;
    }
    for (int low = first; suspects != 0; suspects >>= 1, low += kPaddingProbe) {
      const float value = column[low * width];
      if ((suspects & 1) == 0 || value == cleaning.saturated) continue;
      Range run{low, low};
      while (run.end < span && column[run.end * width] == value) ++run.end;
      if (run.size() < kPaddingProbe) continue;
      while (run.begin > 0 && column[(run.begin - 1) * width] == value) --run.begin;
      for (Index i = run.begin; run.size() >= kPaddingRun && i < run.end; ++i) column[i * width] = NAN;
    }
  }
}

}  // namespace beamsift
