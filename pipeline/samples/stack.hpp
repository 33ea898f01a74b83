#pragma once

// The calibrated samples of all beams side by side, in one form for both searches, so that the canceller can
// work on either.

#include "pipeline/core/range.hpp"
#include "pipeline/samples/encoding.hpp"

namespace beamsift {

// A view of several beams' calibrated samples in a back end's memory, as [beam][row][column]. The samples
// have zero mean and unit noise. A place is the index of a sample within its beam: row * width + column.
//
// A patch is `patch_columns` neighbouring columns of all rows, and its samples share one set of the
// canceller's weights. In the drift search a row is a spectrum and a column is a channel. The pulse search
// has a single row, which holds a chunk of each channel in turn. In both, a patch is a sub-band.
struct Stack {
  void* samples;
  bool packed;         // the samples are 16-bit, as encoding.hpp describes; otherwise they are floats
  Index beam_samples;  // from the start of one beam to the start of the next
  int rows;
  Index width;
  Index patch_columns;

  // The `beam_samples` to use for beams of `count` samples: an odd multiple of 128. The canceller reads the
  // same place in many beams. If those lay a large power of two apart, they would compete for the same few
  // sets of a CPU's cache.
  static Index spacing(Index count) { return round_up(count, 2048) + 128; }

  BEAMSIFT_KERNEL Index patches() const { return ceil_div(width, patch_columns); }
  BEAMSIFT_KERNEL Range columns_of(Index patch) const {
    return Range{patch, patch + 1}.scaled(patch_columns).within({0, width});
  }
  BEAMSIFT_KERNEL Index bytes(Index beams) const { return beams * beam_samples * (packed ? 2 : 4); }
  // One beam's samples, if the stack is not packed.
  float* floats(Index beam) const { return static_cast<float*>(samples) + beam * beam_samples; }

  // These four take and give samples in standard deviations of the noise, with NaN for a missing sample.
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

  // Calls visit(place) in every row of the patch, for the patch's column `offset` and every `step`-th after
  // it. So `step` threads cover a patch between them, each with its own `offset`.
  template <class Visit>
  BEAMSIFT_KERNEL void for_each_place(Index patch, int offset, int step, const Visit& visit) const {
    const Range columns = columns_of(patch);
    for (int row = 0; row < rows; ++row) {
      for (Index column = columns.begin + offset; column < columns.end; column += step)
        visit(row * width + column);
    }
  }
};

// A patch has about this many samples. Fitting 16 weights to them adds 16 / 8192 = 0.2% to the variance.
// Smaller patches would add more, but would follow interference whose gains change across the band more
// closely.
constexpr Index kPatchSamples = 8192;

}  // namespace beamsift
