#include "gpu/beams/kernels.hpp"
#include "gpu/device/launch.cuh"
#include "pipeline/beams/patches.hpp"

namespace beamsift::gpu {
namespace {

// One warp per patch, in a block of its own, since there are few and each thread holds 160 sums.
__global__ void correlate_kernel(Cancelling cancelling) {
  correlate_patch(cancelling, blockIdx.x, lane_index(), kWarpThreads,
                  [](float value) { return warp_sum(value); });
}

// One block per patch.
__global__ void average_kernel(Cancelling cancelling) {
  average_patch(cancelling, blockIdx.x, static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x));
}

// One warp per system.
__global__ void pose_kernel(Cancelling cancelling) {
  if (warp_index() >= cancelling.system_count()) return;
  pose_prediction(cancelling, warp_index(), lane_index(), kWarpThreads,
                  [](float value) { return warp_sum(value); });
}

__global__ void subtract_kernel(Cancelling cancelling) {
  if (warp_index() >= cancelling.system_count()) return;
  subtract_prediction(cancelling, warp_index(), lane_index(), kWarpThreads,
                      [](float value) { return warp_sum(value); });
}

}  // namespace

void GpuBeamKernels::compare_references(const Cancelling& cancelling) {
  const Index patches = cancelling.beams.patches();
  launch(target_, Blocks{patches, kWarpThreads}, correlate_kernel, cancelling);
  launch(target_, Blocks{patches}, average_kernel, cancelling);
}

void GpuBeamKernels::pose_predictions(const Cancelling& cancelling) {
  launch(target_, cancelling.system_count() * kWarpThreads, pose_kernel, cancelling);
}

void GpuBeamKernels::subtract_predictions(const Cancelling& cancelling) {
  launch(target_, cancelling.system_count() * kWarpThreads, subtract_kernel, cancelling);
}

}  // namespace beamsift::gpu
