// The canceller's launches. pipeline/beams/patches.hpp has the arithmetic. In every kernel, neighbouring
// threads take neighbouring columns of a patch, so their loads from each beam are contiguous.

#include "gpu/beams/kernels.hpp"
#include "gpu/device/launch.cuh"
#include "pipeline/beams/patches.hpp"

namespace beamsift::gpu {
namespace {

// Patches are few, so each has several warps. A thread needs so many registers that a larger block would have
// to wait for an empty multiprocessor.
constexpr int kCorrelateWarps = 4;

// Block p takes patch p. Thread t takes the patch's columns t, t + 128 and so on, and holds its own 160 sums
// of the covariance matrix's lower triangle in registers. The block adds them up, and thread 0 writes the
// matrix and the summary.
__global__ void correlate_kernel(Cancelling cancelling) {
  // Sums take turns in the two rows, so that one barrier is enough for each.
  __shared__ float partial[2][kCorrelateWarps];
  const auto thread = static_cast<int>(threadIdx.x);
  int row = 0;
  correlate_patch(cancelling, blockIdx.x, thread, kCorrelateWarps * kWarpThreads, [&](float value) {
    row ^= 1;
    value = warp_sum(value);
    if (lane_index() == 0) partial[row][thread / kWarpThreads] = value;
    __syncthreads();
    float total = 0;
    for (const float part : partial[row]) total += part;
    return total;
  });
}

// Block p takes patch p. Thread t takes its columns t, t + 256 and so on, and holds the 16 references'
// samples of one place at a time.
__global__ void average_kernel(Cancelling cancelling) {
  average_patch(cancelling, blockIdx.x, static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x));
}

// Warp s takes system s, which is one beam in one patch. Lane l takes columns l, l + 32 and so on, and holds
// its own 16 sums of the beam times a reference. The warp adds them up, and lane 0 writes the system.
__global__ void pose_kernel(Cancelling cancelling) {
  if (warp_index() >= cancelling.system_count()) return;
  pose_prediction(cancelling, warp_index(), lane_index(), kWarpThreads,
                  [](float value) { return warp_sum(value); });
}

// Warp s takes system s. Every lane holds all 16 weights, and lane l takes columns l, l + 32 and so on. The
// warp passes over the patch twice to measure the residual's variance, and once more to write the residual.
__global__ void subtract_kernel(Cancelling cancelling) {
  if (warp_index() >= cancelling.system_count()) return;
  subtract_prediction(cancelling, warp_index(), lane_index(), kWarpThreads,
                      [](float value) { return warp_sum(value); });
}

}  // namespace

void GpuBeamKernels::compare_references(const Cancelling& cancelling) {
  const Index patches = cancelling.beams.patches();
  launch(target_, Blocks{patches, kCorrelateWarps * kWarpThreads}, correlate_kernel, cancelling);
  launch(target_, Blocks{patches}, average_kernel, cancelling);
}

void GpuBeamKernels::pose_predictions(const Cancelling& cancelling) {
  launch(target_, cancelling.system_count() * kWarpThreads, pose_kernel, cancelling);
}

void GpuBeamKernels::subtract_predictions(const Cancelling& cancelling) {
  launch(target_, cancelling.system_count() * kWarpThreads, subtract_kernel, cancelling);
}

}  // namespace beamsift::gpu
