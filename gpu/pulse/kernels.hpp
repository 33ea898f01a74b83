#pragma once

#include "gpu/device/queue.hpp"
#include "pipeline/pulse/kernels.hpp"

namespace beamsift::gpu {

struct GpuPulseKernels final : GpuKernels<PulseKernels> {
  using GpuKernels::GpuKernels;

  void measure_channels(const Cleaning& cleaning) override;
  void remove_common_mode(const Cleaning& cleaning) override;
  void store_span(const Cleaning& cleaning) override;
  void descend(const Descent& descent) override;
  void store_rows(const RowStage& stage) override;
  void search_rows(const RowSearch& search) override;
  void sum_series(const SeriesSums& sums) override;
  void erase(const Erasures& erasures) override;
};

}  // namespace beamsift::gpu
