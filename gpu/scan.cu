// The only file that includes CUB, which is slow to compile.
#include <cub/device/device_scan.cuh>

#include "gpu/lane.hpp"

namespace beamsift::gpu {

void GpuLane::exclusive_scan(Index* values, Index count) {
  std::size_t state_bytes = kScanBytes;
  check(cub::DeviceScan::ExclusiveSum(scan_state_.get(), state_bytes, values, values, static_cast<int>(count),
                                      stream_.get()),
        "starting a scan");
}

}  // namespace beamsift::gpu
