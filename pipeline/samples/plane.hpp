#pragma once

#include <cmath>
#include <cstddef>

#include "pipeline/core/range.hpp"
#include "pipeline/core/sample_type.hpp"

namespace beamsift {

// Float samples [spectrum][channel] in a back end's memory, by rising frequency. NaN is a missing
// sample.
struct Plane {
  float* data;
  int rows;
  int width;

  BEAMSIFT_KERNEL float* row(Index spectrum) const { return data + spectrum * width; }
  BEAMSIFT_KERNEL Index samples() const { return Index{rows} * width; }
  BEAMSIFT_KERNEL float middle_row() const { return 0.5F * static_cast<float>(rows - 1); }
};

// Converts `count` samples of each buffer row into the plane from column `first` on. The other
// columns, samples that are not finite, and padding become missing.
struct Unpacking {
  const std::byte* const* rows;
  SampleType type;
  bool reversed;
  int first;
  int count;
  Plane plane;
  float saturated;  // the highest value that a sample can take; NaN if there is none
};

// Infinity times zero is NaN.
BEAMSIFT_KERNEL inline float finite_or_missing(float sample) { return sample + sample * 0.0F; }

// This many equal samples in a row are padding, or channels that a flagger has filled: even one-bit
// noise does that only once in 2^31. Each such run holds a whole probe.
constexpr int kPaddingRun = 32;
constexpr int kPaddingProbe = kPaddingRun / 2;

// Marks the probe that starts at sample `begin`, and the partial ones beside it, where they are padding.
// A saturated run is a signal.
template <class Sample>
BEAMSIFT_KERNEL inline void blank_padding(const Unpacking& unpacking, Index row, int begin) {
  const auto* samples = reinterpret_cast<const Sample*>(unpacking.rows[row]);
  const Sample value = samples[begin];
  int high = begin + 1;
  while (high < unpacking.count && high < begin + kPaddingRun && samples[high] == value) ++high;
  if (high < begin + kPaddingProbe || static_cast<float>(value) == unpacking.saturated) return;
  int low = begin;
  while (low > 0 && low > begin - kPaddingProbe && samples[low - 1] == value) --low;
  if (high - low < kPaddingRun) return;
  float* columns = unpacking.plane.row(row) + unpacking.first;
  for (int i = low; i < high; ++i) columns[unpacking.reversed ? unpacking.count - 1 - i : i] = NAN;
}

// Samples to mark as missing: columns [begin, end) at the plane's middle row, moving `rate` columns a row.
struct Blank {
  int begin;
  int end;
  int first_row;
  int end_row;
  float rate;

  BEAMSIFT_KERNEL Range columns(const Plane& plane, int row) const {
    const auto shift = static_cast<Index>(rintf(rate * (static_cast<float>(row) - plane.middle_row())));
    return Range{begin, end}.shifted(shift).within({0, plane.width});
  }
};

}  // namespace beamsift
