#pragma once

#include "cpu/device/queue.hpp"
#include "pipeline/pulse/kernels.hpp"

namespace beamsift::cpu {

struct CpuPulseKernels final : CpuKernels<PulseKernels> {
  using CpuKernels::CpuKernels;

  void measure_channels(const Cleaning& cleaning) override;
  void remove_common_mode(const Cleaning& cleaning) override;
  void store_span(const Cleaning& cleaning) override;
  void descend(const Descent& descent) override;
  void store_rows(const RowStage& stage) override;
  void search_rows(const RowSearch& search) override;
  void sum_series(const SeriesSums& sums) override;
  void erase(const Erasures& erasures) override;
};

}  // namespace beamsift::cpu
