// The GPU kernels of the exact pass. pipeline/drift/fit/trials.hpp explains strips, grids and trials. A lane
// is one of the 32 threads of a warp.

#include "gpu/device/launch.cuh"
#include "gpu/drift/kernels.hpp"

namespace beamsift::gpu {
namespace {

// Each thread takes one strip row.
__global__ void index_kernel(Refinement refinement) {
  if (thread_index() < refinement.strip_rows()) index_strip_row(refinement, thread_index());
}

// Each warp takes one strip row, 32 samples at a time, with one sample in each lane. A scan over the warp
// gives the running sum, and a ballot the running count. Every lane holds the totals of the earlier samples
// in `carried`.
__global__ void accumulate_kernel(Refinement refinement) {
  if (warp_index() >= refinement.strip_rows()) return;
  const Range row = refinement.strip_row(warp_index());
  RunningSum carried{0, 0};
  for (Index first = row.begin; first < row.end; first += kWarpThreads) {
    const Index i = first + lane_index();
    const float sample = i < row.end ? refinement.strips[i] : NAN;
    const unsigned valid = __ballot_sync(kWholeWarp, isnan(sample) ? 0 : 1);
    const float through = warp_scan(isnan(sample) ? 0 : sample);
    const float before = __shfl_up_sync(kWholeWarp, through, 1);
    if (i < row.end) {
      refinement.sums[i] = {carried.sum + (lane_index() > 0 ? before : 0),
                            carried.valid + static_cast<float>(__popc(valid & ((1U << lane_index()) - 1)))};
    }
    carried = {carried.sum + __shfl_sync(kWholeWarp, through, kWarpThreads - 1),
               carried.valid + static_cast<float>(__popc(valid))};
  }
}

// Gives each lane the sums over its team, which is `team` neighbouring lanes, a power of two. The whole warp
// must call this.
__device__ TrialSums team_sum(TrialSums sums, int team) {
  for (int mask = team / 2; mask > 0; mask /= 2) {
    const auto partner = [mask](auto value) { return __shfl_xor_sync(kWholeWarp, value, mask); };
    sums = {sums.total + partner(sums.total), sums.variance + partner(sums.variance),
            sums.covered + partner(sums.covered)};
  }
  return sums;
}

// Measures one trial. Member m of the team sums rows m, m + team, ... of the grid.
__device__ Fit fit_together(const Refinement& refinement, LoopStep at, int team) {
  return make_fit(refinement, at, team_sum(sum_rows(refinement, at, lane_index() % team, team), team));
}

// Each team takes one trial of the nested loop over grids and their trials, and its first lane offers the
// result to the grid's best key. Teams beyond the last trial repeat trial 0 and discard it, since the
// shuffles need the whole warp.
__global__ void trial_kernel(Refinement refinement, int team) {
  const Index flat = thread_index() / team;
  const bool real = flat < refinement.trial_count;
  const LoopStep at = locate(refinement.offsets, refinement.grid_count, real ? flat : 0);
  const Fit fit = fit_together(refinement, at, team);
  if (real && lane_index() % team == 0) atomicMax(as_atomic(refinement.best + at.item), trial_key(fit));
}

// Each warp takes one grid, and measures its best trial again as one team. Lane l then writes the sums of
// rows l, l + 32, ... one by one.
__global__ void describe_kernel(Refinement refinement) {
  if (warp_index() >= refinement.grid_count) return;
  const LoopStep best = best_trial(refinement, warp_index());
  const Fit fit = fit_together(refinement, best, kWarpThreads);
  if (lane_index() == 0) refinement.fits[warp_index()] = fit;
  const int rows = refinement.plane.rows;
  for (int row = lane_index(); row < rows; row += kWarpThreads)
    refinement.row_sums[warp_index() * rows + row] = sum_rows(refinement, best, row, rows);
}

// Each warp takes one track in one beam. Lane l sums rows l, l + 32, ... of the track, and lane 0 writes the
// total.
__global__ void track_kernel(TrackSums sums) {
  if (warp_index() >= sums.count) return;
  const TrialSums total = team_sum(sums.sum(warp_index(), lane_index(), kWarpThreads), kWarpThreads);
  if (lane_index() == 0) sums.sums[warp_index()] = total;
}

}  // namespace

void GpuDriftKernels::index_strips(const Refinement& refinement) {
  launch(target_, refinement.strip_rows(), index_kernel, refinement);
}

void GpuDriftKernels::accumulate_strips(const Refinement& refinement) {
  launch(target_, refinement.strip_rows() * kWarpThreads, accumulate_kernel, refinement);
}

void GpuDriftKernels::run_trials(const Refinement& refinement) {
  // A batch has too few trials to fill the card, so the rows of a long window are shared out too. A team
  // grows while each lane keeps this many rows, which is a judgement of what repays the shuffles. The team
  // depends on the window alone, which keeps the rounding the same however the band is cut.
  constexpr int kRowsPerLane = 16;
  int team = 1;
  while (team < kWarpThreads && 2 * team * kRowsPerLane <= refinement.plane.rows) team *= 2;
  launch(target_, refinement.trial_count * team, trial_kernel, refinement, team);
  launch(target_, Index{refinement.grid_count} * kWarpThreads, describe_kernel, refinement);
}

void GpuDriftKernels::sum_tracks(const TrackSums& sums) {
  launch(target_, sums.count * kWarpThreads, track_kernel, sums);
}

}  // namespace beamsift::gpu
