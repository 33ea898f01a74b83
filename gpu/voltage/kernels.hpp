#pragma once

// The beamformer's kernels on a GPU. VoltageKernels states what each does, and the .cu files of this folder
// define them.

#include <optional>

#include "gpu/device/queue.hpp"
#include "gpu/voltage/fourier.hpp"
#include "pipeline/voltage/kernels.hpp"

namespace beamsift::gpu {

struct GpuVoltageKernels final : GpuKernels<VoltageKernels> {
  using GpuKernels::GpuKernels;

  void prepare(int fft_size, Index count) override { fourier_.emplace(target_, fft_size, count); }
  void channelise(const VoltageBatch& batch) override;
  void form_beams(const VoltageBatch& batch) override;
  void copy_beams(const BeamCopy& copy) override;
  void finish() override;

 private:
  std::optional<GpuFourier> fourier_;
};

}  // namespace beamsift::gpu
