#pragma once

// The FFT on a GPU, by cuFFT. That library has some 300 MB, so it is loaded only when the first plan is made,
// and a search of filterbanks does not need it.

#include "gpu/device/runtime.hpp"
#include "pipeline/voltage/samples.hpp"

namespace beamsift::gpu {

// A plan for `count` unnormalised forward FFTs of one size, on a stream that must outlive it.
class GpuFourier {
 public:
  // Throws InputError if cuFFT cannot be loaded, MemoryError if the plan does not fit, and otherwise
  // DeviceError.
  GpuFourier(const LaunchTarget& where, int size, Index count);
  GpuFourier(const GpuFourier&) = delete;
  GpuFourier& operator=(const GpuFourier&) = delete;
  ~GpuFourier();

  // Queues the FFTs of `series`, which is [count][size], in place.
  void transform(Complex* series) const;

 private:
  const LaunchTarget& where_;
  int plan_ = 0;
};

}  // namespace beamsift::gpu
