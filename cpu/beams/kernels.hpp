#pragma once

// The canceller's kernels on the CPU. BeamKernels states what each does, and cancelling.cpp defines them.

#include "cpu/device/queue.hpp"
#include "pipeline/beams/kernels.hpp"

namespace beamsift::cpu {

struct CpuBeamKernels final : CpuKernels<BeamKernels> {
  using CpuKernels::CpuKernels;

  void compare_references(const Cancelling& cancelling) override;
  void pose_predictions(const Cancelling& cancelling) override;
  void subtract_predictions(const Cancelling& cancelling) override;
};

}  // namespace beamsift::cpu
