// The CPU kernels of the exact pass. pipeline/drift/fit/trials.hpp explains strips, grids and trials. One
// thread takes a whole strip row, trial or track. The second argument of each for_each() is how many of those
// make a task. Those sizes are judgements, and do not affect results.
//
// Highway compiles this file once for each instruction set, and picks one when the program runs.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/drift/refinement.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <array>
#include <cstring>

#include "cpu/drift/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {

// Consecutive trials of one grid are summed together, one in each SIMD lane. Each member of their structs has
// an array of its own, so that the compiler vectorises the plain loops.
constexpr int kTrialsTogether = 32;
template <class T>
using ByTrial = std::array<T, kTrialsTogether>;

// Returns the best trial_key() among up to kTrialsTogether trials of a grid.
HWY_INLINE std::uint64_t best_together(const Refinement& refinement, Index item, Range trials) {
  const TrialGrid& grid = refinement.grids[item];
  const auto first_trial = static_cast<int>(trials.begin);
  ByTrial<float> middles;
  ByTrial<float> rates;
  ByTrial<float> widths;
  int middle = grid.middle_index(first_trial);
  int rate = grid.rate_index(first_trial);
  int width = grid.width_index(first_trial);
  for (int i = 0; i < kTrialsTogether; ++i) {
    const Trial trial = grid.at(middle, rate, width);
    middles[i] = trial.middle;
    rates[i] = trial.rate;
    widths[i] = trial.width;
    // Spare lanes repeat the last trial.
    if (i + 1 >= trials.size() || ++middle < grid.middles.count) continue;
    middle = 0;
    if (++rate < grid.rates.count) continue;
    rate = 0;
    ++width;
  }

  ByTrial<float> totals{};
  ByTrial<float> variances{};
  ByTrial<float> covered{};
  for (int row = grid.first_row; row < grid.end_row; ++row) {
    const Index strip_row = item * refinement.plane.rows + row;
    const RunningSum* strip =
        refinement.sums + (grid.strip_begin + Index{row} * grid.strip_blocks) * kStripBlock;
    const float time = static_cast<float>(row) - grid.middle_row();
    const int origin = refinement.origins[strip_row];
    ByTrial<int> firsts;
    ByTrial<int> lasts;
    ByTrial<float> lefts;
    ByTrial<float> rights;
    for (int i = 0; i < kTrialsTogether; ++i) {
      const BoxEnds box = BoxEnds::of({middles[i], rates[i], widths[i]}, time, origin);
      firsts[i] = box.first;
      lasts[i] = box.last;
      lefts[i] = box.left;
      rights[i] = box.right;
    }
    float ends[2][kTrialsTogether][4];
    for (int i = 0; i < kTrialsTogether; ++i) {
      std::memcpy(ends[0][i], strip + firsts[i], 2 * sizeof(RunningSum));
      std::memcpy(ends[1][i], strip + lasts[i], 2 * sizeof(RunningSum));
    }
    for (int i = 0; i < kTrialsTogether; ++i) {
      TrialSums sums{totals[i], variances[i], covered[i]};
      BoxEnds{firsts[i], lasts[i], lefts[i], rights[i]}.add(
          sums, {ends[0][i][0], ends[0][i][1]}, {ends[0][i][2], ends[0][i][3]},
          {ends[1][i][0], ends[1][i][1]}, {ends[1][i][2], ends[1][i][3]});
      totals[i] = sums.total;
      variances[i] = sums.variance;
      covered[i] = sums.covered;
    }
  }
  std::uint64_t best = 0;
  for (int i = 0; i < trials.size(); ++i)
    best = std::max(
        best, trial_key(make_fit(grid, first_trial + i, widths[i], {totals[i], variances[i], covered[i]})));
  return best;
}

// Offers some of the batch's trials to their grids. It finds its place once in each grid that it reaches.
HWY_FLATTEN void offer_trials(const Refinement& refinement, Range flats) {
  for (Index flat = flats.begin; flat < flats.end;) {
    const LoopStep at = locate(refinement.offsets, refinement.grid_count, flat);
    const Range trials = flats.shifted(at.step - flat).within({at.step, refinement.grids[at.item].size()});
    std::uint64_t best = 0;
    for (Index first = trials.begin; first < trials.end; first += kTrialsTogether)
      best = std::max(
          best, best_together(refinement, at.item, Range{first, first + kTrialsTogether}.within(trials)));
    keep_max(refinement.best + at.item, best);
    flat += trials.size();
  }
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {

HWY_EXPORT(offer_trials);

void CpuDriftKernels::index_strips(const Refinement& refinement) {
  pool_.for_each(refinement.strip_rows(), 4096, [&](Index row) { index_strip_row(refinement, row); });
}

void CpuDriftKernels::accumulate_strips(const Refinement& refinement) {
  pool_.for_each(refinement.strip_rows(), 512, [&](Index row) {
    const Range samples = refinement.strip_row(row);
    RunningSum running{0, 0};
    for (Index i = samples.begin; i < samples.end; ++i) {
      refinement.sums[i] = running;
      const float sample = refinement.strips[i];
      if (!std::isnan(sample)) running = {running.sum + sample, running.valid + 1};
    }
  });
}

void CpuDriftKernels::run_trials(const Refinement& refinement) {
  const Index grain = std::max<Index>(256, kGrain / 4 / refinement.plane.rows);
  const auto offer = HWY_DYNAMIC_DISPATCH(offer_trials);
  pool_.for_ranges(refinement.trial_count, grain, [&](Range flats) { offer(refinement, flats); });
  pool_.for_each(refinement.grid_count, 256, [&](Index grid) {
    const LoopStep best = best_trial(refinement, grid);
    const int rows = refinement.plane.rows;
    refinement.fits[grid] = make_fit(refinement, best, sum_rows(refinement, best, 0, 1));
    for (int row = 0; row < rows; ++row)
      refinement.row_sums[grid * rows + row] = sum_rows(refinement, best, row, rows);
  });
}

void CpuDriftKernels::sum_tracks(const TrackSums& sums) {
  pool_.for_each(sums.count, 64, [&](Index flat) { sums.sums[flat] = sums.sum(flat, 0, 1); });
}

}  // namespace beamsift::cpu
#endif
