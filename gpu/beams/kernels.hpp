#pragma once

// The canceller's kernels on the GPU. BeamKernels states what each does, and cancelling.cu defines them.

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
