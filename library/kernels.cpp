#include "library/kernels.hpp"

#include "cpu/beams/kernels.hpp"
#include "cpu/drift/kernels.hpp"
#include "cpu/pulse/kernels.hpp"
#ifdef BEAMSIFT_CUDA
#include "gpu/beams/kernels.hpp"
#include "gpu/drift/kernels.hpp"
#include "gpu/pulse/kernels.hpp"
#else
namespace beamsift::gpu {
struct GpuBeamKernels;
struct GpuDriftKernels;
struct GpuPulseKernels;
}  // namespace beamsift::gpu
#endif

namespace beamsift {
namespace {

template <class Set, class OnCpu, class OnGpu>
std::unique_ptr<Set> kernels_for(DeviceQueue& queue) {
#ifdef BEAMSIFT_CUDA
  if (auto* on_gpu = dynamic_cast<gpu::GpuQueue*>(&queue)) return std::make_unique<OnGpu>(*on_gpu);
#endif
  return std::make_unique<OnCpu>(dynamic_cast<cpu::CpuQueue&>(queue));
}

}  // namespace

std::unique_ptr<BeamKernels> make_beam_kernels(DeviceQueue& queue) {
  return kernels_for<BeamKernels, cpu::CpuBeamKernels, gpu::GpuBeamKernels>(queue);
}

std::unique_ptr<DriftKernels> make_drift_kernels(DeviceQueue& queue) {
  return kernels_for<DriftKernels, cpu::CpuDriftKernels, gpu::GpuDriftKernels>(queue);
}

std::unique_ptr<PulseKernels> make_pulse_kernels(DeviceQueue& queue) {
  return kernels_for<PulseKernels, cpu::CpuPulseKernels, gpu::GpuPulseKernels>(queue);
}

}  // namespace beamsift
