#pragma once

namespace cub {

struct DeviceScan {
  template <class... Arguments>
  static cudaError_t ExclusiveSum(Arguments&&... arguments);
};

}  // namespace cub
