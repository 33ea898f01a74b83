#pragma once

#include "pipeline/samples/encoding.hpp"

namespace beamsift {

// The calibrated samples of several beams, [beam][row][column], in deviations of the noise. A patch is some
// columns of all rows, and is the canceller's sub-band.
struct Stack {
  void* samples;
  bool packed;  // as in the pulse search's history; otherwise floats
  Index beam_samples;
  int rows;
  Index width;
  Index patch_columns;

  // For beams of that many samples. A processor's cache could hold few of them if they were 2^n bytes apart.
  static Index spacing(Index count) { return round_up(count, 2048) + 128; }

  BEAMSIFT_KERNEL Index patches() const { return ceil_div(width, patch_columns); }
  BEAMSIFT_KERNEL Index bytes(Index beams) const { return beams * beam_samples * (packed ? 2 : 4); }
  float* floats(Index beam) const { return static_cast<float*>(samples) + beam * beam_samples; }

  // NaN is a missing sample.
  BEAMSIFT_KERNEL static float sigmas_of(float sample) { return sample; }
  BEAMSIFT_KERNEL static float sigmas_of(std::int16_t sample) {
    return sample == kAbsent ? NAN : static_cast<float>(sample) * (1.0F / kHistorySigma);
  }
  BEAMSIFT_KERNEL float at(Index beam, Index place) const {
    return packed ? sigmas_of(static_cast<const std::int16_t*>(samples)[beam * beam_samples + place])
                  : static_cast<const float*>(samples)[beam * beam_samples + place];
  }
  BEAMSIFT_KERNEL void put(Index beam, Index place, float sigmas) const {
    if (packed) {
      static_cast<std::int16_t*>(samples)[beam * beam_samples + place] = to_history(sigmas);
    } else {
      static_cast<float*>(samples)[beam * beam_samples + place] = sigmas;
    }
  }

  // Visits the place of every `step`-th column from `offset`.
  template <class Visit>
  BEAMSIFT_KERNEL void for_each_place(Index patch, int offset, int step, const Visit& visit) const {
    const Range columns = Range{patch, patch + 1}.scaled(patch_columns).within({0, width});
    for (int row = 0; row < rows; ++row) {
      for (Index column = columns.begin + offset; column < columns.end; column += step)
        visit(row * width + column);
    }
  }
};

// A patch has about this many samples, so that its weights add 0.2% to the variance.
constexpr Index kPatchSamples = 8192;

}  // namespace beamsift
