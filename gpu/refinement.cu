#include "gpu/lane.hpp"
#include "gpu/launch.cuh"

namespace beamsift::gpu {
namespace {

__global__ void index_kernel(Refinement refinement) {
  if (thread_index() < refinement.strip_rows()) index_strip_row(refinement, thread_index());
}

// One warp per row of a strip.
__global__ void accumulate_kernel(Refinement refinement) {
  if (warp_index() >= refinement.strip_rows()) return;
  const Range row = refinement.strip_row(warp_index());
  RunningSum carried{0, 0};
  for (Index first = row.begin; first < row.end; first += kWarpThreads) {
    const Index i = first + lane_index();
    const float sample = i < row.end ? refinement.strips[i] : NAN;
    const unsigned valid = __ballot_sync(kWholeWarp, isnan(sample) ? 0 : 1);
    float through = isnan(sample) ? 0 : sample;
    for (int distance = 1; distance < kWarpThreads; distance *= 2) {
      const float earlier = __shfl_up_sync(kWholeWarp, through, distance);
      if (lane_index() >= distance) through += earlier;
    }
    const float before = __shfl_up_sync(kWholeWarp, through, 1);
    if (i < row.end) {
      refinement.sums[i] = {carried.sum + (lane_index() > 0 ? before : 0),
                            carried.valid + static_cast<float>(__popc(valid & ((1U << lane_index()) - 1)))};
    }
    carried = {carried.sum + __shfl_sync(kWholeWarp, through, kWarpThreads - 1),
               carried.valid + static_cast<float>(__popc(valid))};
  }
}

// The nested loop over grids and their trials, as one flat grid of threads.
__global__ void trial_kernel(Refinement refinement) {
  if (thread_index() >= refinement.trial_count) return;
  const LoopStep at = locate(refinement.offsets, refinement.grid_count, thread_index());
  atomicMax(as_atomic(refinement.best + at.item), trial_key(refinement, at));
}

__global__ void describe_kernel(Refinement refinement) {
  if (thread_index() < refinement.grid_count) describe_best(refinement, thread_index());
}

}  // namespace

void GpuLane::index_strips(const Refinement& refinement) {
  launch(stream_, refinement.strip_rows(), index_kernel, refinement);
}

void GpuLane::accumulate_strips(const Refinement& refinement) {
  launch(stream_, refinement.strip_rows() * kWarpThreads, accumulate_kernel, refinement);
}

void GpuLane::run_trials(const Refinement& refinement) {
  launch<2 * kWarpThreads>(stream_, refinement.trial_count, trial_kernel, refinement);
  launch<kWarpThreads>(stream_, refinement.grid_count, describe_kernel, refinement);
}

}  // namespace beamsift::gpu
