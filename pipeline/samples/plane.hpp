#pragma once

// Planes of float samples, which calibration and the searches work on, and the arguments of the DeviceQueue
// calls that fill a plane from raw samples and blank parts of it.

#include <cmath>
#include <cstddef>

#include "pipeline/core/range.hpp"
#include "pipeline/core/sample_type.hpp"

namespace beamsift {

// A view of float samples in a back end's memory, as [spectrum][channel] by rising frequency. A row is a
// spectrum, and a column is a channel. NaN marks a missing sample. The plane does not own its data.
struct Plane {
  float* data;
  int rows;
  int width;

  BEAMSIFT_KERNEL float* row(Index spectrum) const { return data + spectrum * width; }
  BEAMSIFT_KERNEL Index samples() const { return Index{rows} * width; }
  BEAMSIFT_KERNEL float middle_row() const { return 0.5F * static_cast<float>(rows - 1); }
};

// Converts the first `count` raw samples of each spectrum to floats, in columns `first` to `first + count` of
// the plane. All other columns, samples that are not finite, and padding (see kPaddingRun) become missing.
struct Unpacking {
  const std::byte* const* rows;  // the address of each raw spectrum; itself in the back end's memory
  SampleType type;
  bool reversed;  // the raw samples are by falling frequency
  int first;
  int count;
  Plane plane;
  float saturated;  // the highest value that a sample can take; NaN if there is none
};

// Turns an infinity into NaN without a branch, since infinity times zero is NaN.
BEAMSIFT_KERNEL inline float finite_or_missing(float sample) { return sample + sample * 0.0F; }

// This many equal samples in a row are taken for padding, or for channels that a flagger has filled. Even
// one-bit noise gives such a run only once in 2^31 tries.
constexpr int kPaddingRun = 32;
// Spectra are tested for padding in consecutive probes of this many samples. At half of kPaddingRun, every
// run contains a whole probe. In noise, the test of a probe usually ends at its second sample.
constexpr int kPaddingProbe = kPaddingRun / 2;

// Tests the probe that starts at raw sample `begin` of a row. If the probe lies in a run of padding, marks it
// as missing, together with the run's samples within one probe on either side. A run at the saturated value
// is a bright signal, and is left alone. Probes may run in any order, or at once.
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

// A box of samples to mark as missing, which may slant to follow a drifting signal. It covers rows
// [first_row, end_row). It covers columns [begin, end) at the plane's middle row, and moves by `rate` columns
// in each row.
struct Blank {
  int begin;
  int end;
  int first_row;
  int end_row;
  float rate;

  // The box's columns in one row, cut to the plane. The range may be empty.
  BEAMSIFT_KERNEL Range columns(const Plane& plane, int row) const {
    const auto shift = static_cast<Index>(rintf(rate * (static_cast<float>(row) - plane.middle_row())));
    return Range{begin, end}.shifted(shift).within({0, plane.width});
  }
};

}  // namespace beamsift
