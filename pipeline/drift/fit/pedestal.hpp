#pragma once

#include "pipeline/samples/plane.hpp"

namespace beamsift {

// A wide signal that narrow ones may lie on. In each row, its mean over `box` is subtracted, and the
// noise that it adds divided out. Rows where it is too bright for that are blanked over `margins`.
struct Pedestal {
  static constexpr float kTooBright = 6;  // sigmas per sample
  Blank box;
  Blank margins;
  float noise_growth;  // relative, per sigma of added power

  // Takes every `step`-th column from `offset`; `total` adds a value over all who share the row.
  template <class Total>
  BEAMSIFT_KERNEL void subtract(const Plane& plane, int row, int offset, int step, const Total& total) const {
    float* samples = plane.row(row);
    const Range columns = box.columns(plane, row);
    float sum = 0;
    float count = 0;
    for (Index i = columns.begin + offset; i < columns.end; i += step) {
      sum += std::isnan(samples[i]) ? 0 : samples[i];
      count += std::isnan(samples[i]) ? 0 : 1;
    }
    const float mean = total(sum) / fmaxf(total(count), 1);
    const bool bright = mean > kTooBright;
    const float gain = bright ? NAN : 1 / (1 + noise_growth * fmaxf(mean, 0));
    const Range changed = bright ? margins.columns(plane, row) : columns;
    for (Index i = changed.begin + offset; i < changed.end; i += step)
      samples[i] = (samples[i] - mean) * gain;
  }
};

}  // namespace beamsift
