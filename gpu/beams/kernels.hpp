#pragma once

#include "gpu/device/queue.hpp"
#include "pipeline/beams/kernels.hpp"

namespace beamsift::gpu {

struct GpuBeamKernels final : GpuKernels<BeamKernels> {
  using GpuKernels::GpuKernels;

  void compare_references(const Cancelling& cancelling) override;
  void pose_predictions(const Cancelling& cancelling) override;
  void subtract_predictions(const Cancelling& cancelling) override;
};

}  // namespace beamsift::gpu
