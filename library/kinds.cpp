#include "library/kinds.hpp"

#include "cpu/beams/kernels.hpp"
#include "cpu/drift/kernels.hpp"
#include "cpu/pulse/kernels.hpp"
#include "cpu/voltage/kernels.hpp"
#include "pipeline/drift/kind.hpp"
#include "pipeline/pulse/kind.hpp"
#ifdef BEAMSIFT_CUDA
#include "gpu/beams/kernels.hpp"
#include "gpu/drift/kernels.hpp"
#include "gpu/pulse/kernels.hpp"
#include "gpu/voltage/kernels.hpp"
#else
namespace beamsift::gpu {
struct GpuBeamKernels;
struct GpuDriftKernels;
struct GpuPulseKernels;
struct GpuVoltageKernels;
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

constexpr KernelMaker<BeamKernels> kMakeBeamKernels =
    kernels_for<BeamKernels, cpu::CpuBeamKernels, gpu::GpuBeamKernels>;

}  // namespace

const DriftKind& drift_kind() {
  static const DriftKind kind(
      {kernels_for<DriftKernels, cpu::CpuDriftKernels, gpu::GpuDriftKernels>, kMakeBeamKernels});
  return kind;
}

const PulseKind& pulse_kind() {
  static const PulseKind kind(
      {kernels_for<PulseKernels, cpu::CpuPulseKernels, gpu::GpuPulseKernels>, kMakeBeamKernels});
  return kind;
}

std::unique_ptr<VoltageKernels> make_voltage_kernels(DeviceQueue& queue) {
  return kernels_for<VoltageKernels, cpu::CpuVoltageKernels, gpu::GpuVoltageKernels>(queue);
}

// The order is part of the logs' format: of their settings, and of the CSV's columns.
void add_built_in_kinds() {
  add_search_kind(drift_kind());
  add_search_kind(pulse_kind());
}

}  // namespace beamsift
