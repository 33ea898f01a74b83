#include "gpu/device/launch.cuh"
#include "gpu/drift/kernels.hpp"

namespace beamsift::gpu {
namespace {

// A warp's 128 channels are one column of this rung.
constexpr int kWarpRung = 7;

// One thread per four channels of a row. Writes the rungs up to kWarpRung.
__global__ void gather_kernel(Rungs rungs) {
  const Index row = 4 * thread_index() / rungs.zones.channels();
  const Index channel = 4 * thread_index() % rungs.zones.channels();
  if (row >= rungs.source.rows) return;
  const auto* samples = reinterpret_cast<const float4*>(rungs.samples_at(row, channel));
  const auto clean = [](float value) { return isnan(value) ? 0 : value; };
  float4 four = samples != nullptr ? *samples : float4{};
  four = {clean(four.x), clean(four.y), clean(four.z), clean(four.w)};
  reinterpret_cast<float4*>(rungs[0].data)[thread_index()] = four;
  const float2 two{four.x + four.y, four.z + four.w};
  if (rungs.count > 1) reinterpret_cast<float2*>(rungs[1].data)[thread_index()] = two;
  float sum = two.x + two.y;
  for (int rung = 2; rung < rungs.count && rung <= kWarpRung; ++rung) {
    const int lanes = 1 << (rung - 2);
    if ((lane_index() & (lanes - 1)) == 0) rungs[rung].data[thread_index() >> (rung - 2)] = sum;
    sum += __shfl_xor_sync(kWholeWarp, sum, lanes % kWarpThreads);
  }
}

__global__ void halve_kernel(const float2* pairs, float* sums, Index count) {
  if (thread_index() < count) sums[thread_index()] = pairs[thread_index()].x + pairs[thread_index()].y;
}

}  // namespace

void GpuDriftKernels::gather(const Rungs& rungs) {
  launch(target_, rungs[0].samples() / 4, gather_kernel, rungs);
  for (int rung = kWarpRung + 1; rung < rungs.count; ++rung) {
    launch(target_, rungs[rung].samples(), halve_kernel,
           reinterpret_cast<const float2*>(rungs[rung - 1].data), rungs[rung].data, rungs[rung].samples());
  }
}

}  // namespace beamsift::gpu
