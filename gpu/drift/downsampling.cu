// The GPU kernels that pack the zones of a plane and make their downsampling levels.

#include "gpu/device/launch.cuh"
#include "gpu/drift/kernels.hpp"

namespace beamsift::gpu {
namespace {

// A warp holds 32 x 4 = 2^7 channels, which are one column of this level.
constexpr int kWarpLevel = 7;

// Each thread loads four neighbouring channels of one row of the packed zones, and writes their columns of
// levels 0 and 1. For each level from 2 to kWarpLevel, 2^(level - 2) neighbouring lanes hold the same sum.
// The first of them writes it, and a shuffle then adds the sum of the next such group. A zone is a whole
// number of warps, so no warp straddles two rows.
__global__ void gather_kernel(DriftLevels levels) {
  const Index row = 4 * thread_index() / levels.zones.channels();
  const Index channel = 4 * thread_index() % levels.zones.channels();
  if (row >= levels.source.rows) return;
  const auto* samples = reinterpret_cast<const float4*>(levels.samples_at(row, channel));
  const auto clean = [](float value) { return isnan(value) ? 0 : value; };
  float4 four = samples != nullptr ? *samples : float4{};
  four = {clean(four.x), clean(four.y), clean(four.z), clean(four.w)};
  reinterpret_cast<float4*>(levels[0].data)[thread_index()] = four;
  const float2 two{four.x + four.y, four.z + four.w};
  if (levels.count > 1) reinterpret_cast<float2*>(levels[1].data)[thread_index()] = two;
  float sum = two.x + two.y;
  for (int level = 2; level < levels.count && level <= kWarpLevel; ++level) {
    const int lanes = 1 << (level - 2);
    if ((lane_index() & (lanes - 1)) == 0) levels[level].data[thread_index() >> (level - 2)] = sum;
    sum += __shfl_xor_sync(kWholeWarp, sum, lanes % kWarpThreads);
  }
}

// Makes a level above kWarpLevel. Each thread writes one sample, from two of the level below.
__global__ void halve_kernel(const float2* pairs, float* sums, Index count) {
  if (thread_index() < count) sums[thread_index()] = pairs[thread_index()].x + pairs[thread_index()].y;
}

}  // namespace

void GpuDriftKernels::gather(const DriftLevels& levels) {
  launch(target_, levels[0].samples() / 4, gather_kernel, levels);
  for (int level = kWarpLevel + 1; level < levels.count; ++level) {
    launch(target_, levels[level].samples(), halve_kernel,
           reinterpret_cast<const float2*>(levels[level - 1].data), levels[level].data,
           levels[level].samples());
  }
}

}  // namespace beamsift::gpu
