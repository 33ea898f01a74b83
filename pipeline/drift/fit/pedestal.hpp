#pragma once

// The subtraction of a wide signal from a calibrated plane, as both back ends run it. Blanking the signal
// would also lose any narrow tone that lies on top of it.

#include "pipeline/samples/plane.hpp"

namespace beamsift {

// A wide signal to subtract. In each row, its mean over `box` is subtracted, and the noise that its power
// adds is divided out. A row in which it is too bright for that is blanked over `margins`. The rows of the
// two boxes are not used: a pedestal applies to the whole window.
struct Pedestal {
  // In sigmas per sample. A real signal is not flat, and the brighter it is, the more of it remains to seed
  // again after its mean is subtracted. A lower value loses more tones on top. It is a judgement, not a
  // measurement.
  static constexpr float kTooBright = 6;
  Blank box;
  Blank margins;
  float noise_growth;  // the share by which the noise grows for each sigma of added power

  // Treats one row. `step` threads may share it: each takes every `step`-th column from its own `offset`, and
  // total(value) must return the sum of the value over all of them.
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
