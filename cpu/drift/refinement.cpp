// The CPU kernels of the exact pass. pipeline/drift/fit/trials.hpp explains strips, grids and trials. One
// thread takes a whole strip row, trial or track. The second argument of each for_each() is how many of those
// make a task. Those sizes are judgements, and do not affect results.

#include "cpu/drift/kernels.hpp"

namespace beamsift::cpu {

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
  const auto fit = [&](LoopStep at) { return make_fit(refinement, at, sum_rows(refinement, at, 0, 1)); };
  // A task finds its place once in each grid that it reaches.
  pool_.for_ranges(refinement.trial_count, kGrain / 4 / refinement.plane.rows, [&](Range flats) {
    for (Index flat = flats.begin; flat < flats.end;) {
      LoopStep at = locate(refinement.offsets, refinement.grid_count, flat);
      const Index end = std::min(flats.end, flat - at.step + refinement.grids[at.item].size());
      std::uint64_t best = 0;
      for (; flat < end; ++flat, ++at.step) best = std::max(best, trial_key(fit(at)));
      keep_max(refinement.best + at.item, best);
    }
  });
  pool_.for_each(refinement.grid_count, 256, [&](Index grid) {
    const LoopStep best = best_trial(refinement, grid);
    const int rows = refinement.plane.rows;
    refinement.fits[grid] = fit(best);
    for (int row = 0; row < rows; ++row)
      refinement.row_sums[grid * rows + row] = sum_rows(refinement, best, row, rows);
  });
}

void CpuDriftKernels::sum_tracks(const TrackSums& sums) {
  pool_.for_each(sums.count, 64, [&](Index flat) { sums.sums[flat] = sums.sum(flat, 0, 1); });
}

}  // namespace beamsift::cpu
