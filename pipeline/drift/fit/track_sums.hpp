#pragma once

// Sums given tracks in the planes of other beams, with the weights of a trial.

#include "pipeline/drift/fit/trials.hpp"

namespace beamsift {

struct BoxTrack {
  int anchor;   // a column
  Trial trial;  // its middle is from the anchor, halfway through the plane
  int first_row;
  int end_row;
};

// Nested-loop expansion over tracks and the beams that each is wanted in.
struct TrackSums {
  Plane plane;  // beam 0's
  Index beam_samples;
  const BoxTrack* tracks;
  const Index* offsets;  // the exclusive scan of each track's count of beams
  Index track_count;
  const int* beams;  // these and `sums` have one for each step
  TrialSums* sums;
  Index count;

  // Every `row_step`-th row, so that several threads can share one track.
  BEAMSIFT_KERNEL TrialSums sum(Index flat, int row_offset, int row_step) const {
    const BoxTrack track = tracks[locate(offsets, track_count, flat).item];
    const auto [middle, rate, width] = track.trial;
    TrialSums result;
    for (int row = track.first_row + row_offset; row < track.end_row; row += row_step) {
      // Channel c covers [c, c + 1) on this scale.
      const float from = middle + 0.5F * (1 - width) + rate * (static_cast<float>(row) - plane.middle_row());
      const float to = from + width;
      const Range columns = Range{static_cast<Index>(floorf(from)), static_cast<Index>(ceilf(to))}.within(
          Range{0, plane.width}.shifted(-track.anchor));
      const float* samples = plane.row(row) + beams[flat] * beam_samples;
      for (auto column = static_cast<int>(columns.begin); column < columns.end; ++column) {
        const float sample = samples[track.anchor + column];
        if (std::isnan(sample)) continue;
        const auto left = static_cast<float>(column);
        const float weight = (to < left + 1 ? to : left + 1) - (from > left ? from : left);
        result = {result.total + weight * sample, result.variance + weight * weight, result.covered + weight};
      }
    }
    return result;
  }
};

}  // namespace beamsift
