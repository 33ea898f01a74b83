#pragma once

// The exact pass of the drift search, as both back ends run it.
//
// A trial weights each sample by the share of its channel that a box covers, and the box moves along a
// straight track. With the box as wide as the drift in one spectrum, that is the matched filter of a drifting
// tone. S/N is sum(weight * sample) / sqrt(sum(weight^2)) over the valid samples.
//
// A grid is a set of trials around one track. They share a strip that is cut out of the plane along that
// track. The strip's rows hold running sums, so a trial costs the same at any width:
//
//   channels   |   a   |   b   |  ...  |   c   |       sum = left * a + (b + ...) + right * c
//   box             [----------------------]
//                   left               right

#include <cmath>
#include <cstdint>

#include "pipeline/device/primitives.hpp"
#include "pipeline/drift/first_pass/tree.hpp"
#include "pipeline/samples/encoding.hpp"
#include "pipeline/samples/plane.hpp"

namespace beamsift {

// Strips are copied from the plane in aligned blocks of this many samples, which is 64 bytes.
constexpr int kStripBlock = 16;
// A grid of the fit has the narrowest box and five more widths.
constexpr int kMaxTrialWidths = 6;
// In channels. It keeps the box of a track without drift from having no width. The value is a judgement.
constexpr float kMinTrialWidth = 1.0F / 16;

// One box and its track, in channels and channels per spectrum. The middle counts from the grid's anchor, and
// is the box's centre halfway through the grid's rows.
struct Trial {
  float middle;
  float rate;
  float width;
};

// `count` values, `step` apart, around `centre`.
struct TrialAxis {
  float centre;
  float step;
  int count;

  BEAMSIFT_KERNEL float reach() const { return 0.5F * static_cast<float>(count - 1) * step; }
  BEAMSIFT_KERNEL float at(int index) const {
    return centre + 0.5F * static_cast<float>(2 * index - (count - 1)) * step;
  }
};

// Every combination of a middle, a rate and a width, measured on rows [first_row, end_row). Trials are
// numbered as [width][rate][middle].
struct TrialGrid {
  int anchor;  // a column of the plane, so that the floats stay small wherever the track is
  int first_row;
  int end_row;
  TrialAxis middles;
  TrialAxis rates;
  float max_rate;                 // rates are clamped to this, either way
  float widths[kMaxTrialWidths];  // ascending; a box is never narrower than its drift in one spectrum
  int width_count;
  int strip_blocks;   // in each row of its strip; the engine sets this and the next
  Index strip_begin;  // the strip's first block

  BEAMSIFT_KERNEL int rows() const { return end_row - first_row; }
  BEAMSIFT_KERNEL float middle_row() const { return 0.5F * static_cast<float>(first_row + end_row - 1); }
  BEAMSIFT_KERNEL int size() const { return middles.count * rates.count * width_count; }
  BEAMSIFT_KERNEL int middle_index(int trial) const { return trial % middles.count; }
  BEAMSIFT_KERNEL int rate_index(int trial) const { return trial / middles.count % rates.count; }
  BEAMSIFT_KERNEL int width_index(int trial) const { return trial / (middles.count * rates.count); }

  BEAMSIFT_KERNEL Trial at(int middle, int rate, int width) const {
    const float clamped = greater(-max_rate, lesser(max_rate, rates.at(rate)));
    return {middles.at(middle), clamped, greater(greater(fabsf(clamped), kMinTrialWidth), widths[width])};
  }
  BEAMSIFT_KERNEL Trial at(int trial) const {
    return at(middle_index(trial), rate_index(trial), width_index(trial));
  }
};

// One place in a row of a strip.
struct RunningSum {
  float sum;    // of the row's valid samples before this place
  float valid;  // their number
};

// The sums over the valid samples in some rows of one trial. Its S/N is total / sqrt(variance).
struct TrialSums {
  float total = 0;     // of weight * sample
  float variance = 0;  // of weight^2
  float covered = 0;   // of weight
};

// A grid's best trial.
struct Fit {
  int trial;
  float snr;
  float valid_fraction;
};

// The argument of the exact pass's kernels: one batch of grids. Pointers are to the back end's memory. A
// strip has a row for every row of the plane, and strip rows are numbered as [grid][row].
struct Refinement {
  Plane plane;
  TrialGrid* grids;
  int grid_count;
  Index* offsets;  // the exclusive scan of the grids' sizes
  Index trial_count;
  int* origins;         // [grid][row]: each strip row's first column, from the anchor
  Index* strip_index;   // the block of the plane that each block of `strips` comes from; -1 if outside
  float* strips;        // [grid][row][column]
  RunningSum* sums;     // as `strips`
  std::uint64_t* best;  // [grid]: the highest trial_key() so far
  Fit* fits;            // [grid]
  TrialSums* row_sums;  // [grid][row from its first], of the best trial

  BEAMSIFT_KERNEL Index strip_rows() const { return Index{grid_count} * plane.rows; }
  // Where a strip row lies in `strips` and `sums`.
  BEAMSIFT_KERNEL Range strip_row(Index strip_row) const {
    const TrialGrid& grid = grids[strip_row / plane.rows];
    const Index begin = grid.strip_begin + strip_row % plane.rows * grid.strip_blocks;
    return Range{begin, begin + grid.strip_blocks}.scaled(kStripBlock);
  }
};

// The blocks that a strip's row needs to hold every box of the grid.
inline int strip_blocks_for(const TrialGrid& grid) {
  const float widest =
      fmaxf(grid.widths[grid.width_count - 1], fabsf(grid.rates.centre) + grid.rates.reach());
  const float half =
      grid.middles.reach() + 0.5F * (grid.rates.reach() * static_cast<float>(grid.rows()) + widest);
  // Eight samples are spare for the rounding of the track's centre and the boxes' ends. The extra block is
  // for the row's start, which moves by up to half a block either way to be aligned.
  return static_cast<int>(ceilf((2 * half + 8) / kStripBlock)) + 1;
}

// Centres one strip row on its grid's track, and writes its origin and its blocks' entries of `strip_index`.
BEAMSIFT_KERNEL inline void index_strip_row(const Refinement& refinement, Index strip_row) {
  const Plane& plane = refinement.plane;
  const TrialGrid& grid = refinement.grids[strip_row / plane.rows];
  const Index row = strip_row % plane.rows;
  if (row == 0) refinement.best[strip_row / plane.rows] = 0;
  const float centre =
      grid.middles.centre + grid.rates.centre * (static_cast<float>(row) - grid.middle_row());
  const Index start = grid.anchor + static_cast<Index>(rintf(centre)) - grid.strip_blocks * kStripBlock / 2;
  const Index first = floor_div(start + kStripBlock / 2, kStripBlock);
  refinement.origins[strip_row] = static_cast<int>(first * kStripBlock - grid.anchor);

  const Range row_blocks{0, plane.width / kStripBlock};
  Index* index = refinement.strip_index + refinement.strip_row(strip_row).begin / kStripBlock;
  for (Index i = 0; i < grid.strip_blocks; ++i) {
    index[i] = row_blocks.contains(first + i) ? row * row_blocks.end + first + i : -1;
  }
}

// A trial's box in one strip row: the first and last places that it touches, and its weights there.
struct BoxEnds {
  int first;
  int last;
  float left;
  float right;

  // `time` counts from the grid's middle row, and `origin` is the strip row's.
  BEAMSIFT_KERNEL static BoxEnds of(Trial trial, float time, int origin) {
    // Channel c covers [c - 1/2, c + 1/2).
    const float from =
        trial.middle + 0.5F * (1 - trial.width) + (trial.rate * time - static_cast<float>(origin));
    const float to = from + trial.width;
    const int first = static_cast<int>(from);
    const int last = static_cast<int>(to);
    // Where the box's part in its last place starts, or beyond the box if it touches only one. With a
    // conditional here, GCC 12 does not vectorise the CPU's loop over trials.
    const auto seam = static_cast<float>(last + static_cast<int>(last == first));
    return {first, last, lesser(static_cast<float>(first + 1) - from, trial.width), greater(to - seam, 0)};
  }

  // Adds the row to `sums`. `a` and `b` are the running sums on either side of the first place, and `c` and
  // `d` those of the last.
  BEAMSIFT_KERNEL void add(TrialSums& sums, RunningSum a, RunningSum b, RunningSum c, RunningSum d) const {
    const float between = last > first ? c.sum - b.sum : 0;
    const float valid_between = last > first ? c.valid - b.valid : 0;
    const float valid_left = left * (b.valid - a.valid);
    const float valid_right = right * (d.valid - c.valid);
    sums.total += left * (b.sum - a.sum) + between + right * (d.sum - c.sum);
    sums.variance += valid_left * left + valid_between + valid_right * right;
    sums.covered += valid_left + valid_between + valid_right;
  }
};

// Sums trial `at.step` of grid `at.item`. It takes every `row_step`-th of the grid's rows from `row_offset`,
// so that several threads can share one trial.
BEAMSIFT_KERNEL inline TrialSums sum_rows(const Refinement& refinement, LoopStep at, int row_offset,
                                          int row_step) {
  const TrialGrid& grid = refinement.grids[at.item];
  const Trial trial = grid.at(static_cast<int>(at.step));
  const int* origins = refinement.origins + at.item * refinement.plane.rows;
  const RunningSum* strip = refinement.sums + grid.strip_begin * kStripBlock;
  const Index pitch = Index{grid.strip_blocks} * kStripBlock;
  TrialSums result;
  for (int row = grid.first_row + row_offset; row < grid.end_row; row += row_step) {
    const BoxEnds box = BoxEnds::of(trial, static_cast<float>(row) - grid.middle_row(), origins[row]);
    const RunningSum* sums = strip + row * pitch;
    box.add(result, sums[box.first], sums[box.first + 1], sums[box.last], sums[box.last + 1]);
  }
  return result;
}

// The result of a trial of that width, from its sums over all rows.
BEAMSIFT_KERNEL inline Fit make_fit(const TrialGrid& grid, int trial, float width, const TrialSums& sums) {
  const float covered_rows = sums.covered / width;
  // A box that only grazes valid samples would turn the rounding of the running sums into S/N. The limit, a
  // quarter of one row, is a judgement.
  constexpr float kLeastCoveredRows = 0.25F;
  if (!(covered_rows > kLeastCoveredRows)) return {trial, 0, 0};
  return {trial, sums.total / sqrtf(sums.variance), covered_rows / static_cast<float>(grid.rows())};
}

BEAMSIFT_KERNEL inline Fit make_fit(const Refinement& refinement, LoopStep at, const TrialSums& sums) {
  const auto trial = static_cast<int>(at.step);
  const TrialGrid& grid = refinement.grids[at.item];
  return make_fit(grid, trial, grid.at(trial).width, sums);
}

// Of equal trials, the first has the greatest key.
BEAMSIFT_KERNEL inline std::uint64_t trial_key(const Fit& fit) {
  return make_key(fit.snr, ~static_cast<std::uint32_t>(fit.trial));
}

// The grid's best trial, once all its trials have been offered to `best`.
BEAMSIFT_KERNEL inline LoopStep best_trial(const Refinement& refinement, Index grid) {
  return {grid, ~static_cast<std::uint32_t>(refinement.best[grid])};
}

// A fitted track that is to be measured in other beams, on rows [first_row, end_row).
struct BoxTrack {
  int anchor;   // a column
  Trial trial;  // its middle is from the anchor, halfway through the plane
  int first_row;
  int end_row;
};

// The argument of the kernel that sums given tracks in the planes of other beams, with the weights of a
// trial. It is a nested-loop expansion over tracks and the beams that each is wanted in. Each track is summed
// once in a beam, so it reads the plane directly and needs no strip. Pointers are to the back end's memory.
struct TrackSums {
  Plane plane;         // beam 0's
  Index beam_samples;  // from the start of one beam's plane to the next
  BoxTrack* tracks;
  Index* offsets;  // the exclusive scan of each track's count of beams
  Index track_count;
  int* beams;       // [step]: the beam to sum in
  TrialSums* sums;  // [step]
  Index count;      // of steps

  // Sums step `flat`, over every `row_step`-th row from `row_offset`, so that several threads can share it.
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
