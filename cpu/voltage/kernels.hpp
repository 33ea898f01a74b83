#pragma once

// The beamformer's kernels on the CPU. VoltageKernels states what each does, and beamformer.cpp defines them.

#include <optional>

#include "cpu/device/queue.hpp"
#include "pipeline/voltage/fourier.hpp"
#include "pipeline/voltage/kernels.hpp"

namespace beamsift::cpu {

// The fine channels that one thread forms at a time. The voltages of 64 antennas then take 32 KiB, and stay
// in the nearest cache.
constexpr int kStrip = 64;

struct CpuVoltageKernels final : CpuKernels<VoltageKernels> {
  using CpuKernels::CpuKernels;

  void prepare(int fft_size, Index /*count*/) override { fourier_.emplace(fft_size); }
  void channelise(const VoltageBatch& batch) override;
  void form_beams(const VoltageBatch& batch) override;
  void copy_beams(const BeamCopy& copy) override;
  void finish() override {}

 private:
  std::optional<Fourier> fourier_;
};

}  // namespace beamsift::cpu
