#pragma once

#include <cmath>
#include <cstddef>

#include "pipeline/data/range.hpp"
#include "pipeline/data/sample_type.hpp"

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
// columns, and samples that are not finite, become missing.
struct Unpacking {
  const std::byte* const* rows;
  SampleType type;
  bool reversed;
  int first;
  int count;
  Plane plane;
};

// Infinity times zero is NaN.
BEAMSIFT_KERNEL inline float finite_or_missing(float sample) { return sample + sample * 0.0F; }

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
