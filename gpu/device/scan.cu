// The only file that includes CUB, which is slow to compile.
#include <cub/device/device_scan.cuh>

#include "gpu/device/launch.cuh"
#include "gpu/device/queue.hpp"

namespace beamsift::gpu {
namespace {

// Most scans are of a few values, and their cost is that of launching kernels. CUB launches two, so scans up
// to this length use one kernel of one warp instead. The length is a judgement, not a measured break-even
// point.
constexpr Index kShortScan = Index{8} * kWarpThreads;

// One warp goes through the values 32 at a time, and lane l holds value l of each 32. Every lane keeps the
// sum of all earlier rounds in `carried`.
__global__ void short_scan_kernel(Index* values, Index count) {
  Index carried = 0;
  for (Index i = lane_index(); i - lane_index() < count; i += kWarpThreads) {
    const Index value = i < count ? values[i] : 0;
    const Index through = warp_scan(value);
    if (i < count) values[i] = carried + through - value;
    carried += __shfl_sync(kWholeWarp, through, kWarpThreads - 1);
  }
}

}  // namespace

void GpuQueue::exclusive_scan(Index* values, Index count) {
  if (count <= kShortScan) return launch(target_, kWarpThreads, short_scan_kernel, values, count);
  select(target_.card);
  std::size_t state_bytes = kScanBytes;
  check(cub::DeviceScan::ExclusiveSum(scan_state_.get(), state_bytes, values, values, static_cast<int>(count),
                                      target_.stream.get()),
        "starting a scan");
}

}  // namespace beamsift::gpu
