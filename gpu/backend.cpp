#include "gpu/backend.hpp"

#include <fmt/core.h>

#include <thread>

#include "gpu/lane.hpp"
#include "gpu/residency.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::gpu {
namespace {

// While one lane waits for its host thread to sift a round, the others keep the card busy. Each takes a core.
int lane_count() { return std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / 2, 3, 6); }

class GpuBackend final : public Backend {
 public:
  GpuBackend() {
    int count = 0;
    if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
      throw DeviceError(fmt::format("no usable GPU: {}", cudaGetErrorString(status)));
    }
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, 0), "reading its properties");
    device_ = properties.name;
    multiprocessors_ = properties.multiProcessorCount;
    require_kernels();
  }

  std::string name() const override { return "gpu"; }
  std::string device() const override { return device_; }
  BackendLimits limits() const override {
    return {.lanes = lane_count(), .has_device = true, .free_device_bytes = free_device_bytes()};
  }

  std::unique_ptr<Residency> make_residency(const BufferShape& shape, ResidencyKind kind) override {
    return gpu::make_residency(kind, shape, make_memory_runtime(shape.pages()));
  }
  std::unique_ptr<Lane> make_lane(Index memory_bytes) override {
    return std::make_unique<GpuLane>(multiprocessors_, memory_bytes);
  }

 private:
  std::string device_;
  int multiprocessors_ = 0;
};

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<GpuBackend>(); }

}  // namespace beamsift::gpu
