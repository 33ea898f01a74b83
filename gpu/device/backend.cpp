#include "gpu/device/backend.hpp"

#include <fmt/core.h>

#include <numeric>
#include <thread>

#include "gpu/device/queue.hpp"
#include "gpu/device/residency.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/device/divided_backend.hpp"

namespace beamsift::gpu {
namespace {

// The device queues for each worker. While one queue waits for its host thread to fit or sift results, the
// others keep the card busy. Each queue's thread takes a core, so the queues get three quarters of the cores.
// In interference the pulse search is limited by those threads. More queues need more memory on the card, and
// the bounds are a judgement.
int queue_count(std::size_t workers) {
  constexpr int kFewest = 3;
  constexpr int kMost = 12;
  return std::clamp(static_cast<int>(3 * std::size_t{std::thread::hardware_concurrency()} / (4 * workers)),
                    kFewest, kMost);
}

// CUDA's own message for a driver that is too old names neither version, and is the same for no driver.
std::string driver_note() {
  const auto text = [](int version) {
    return fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
  };
  int driver = 0;
  cudaDriverGetVersion(&driver);
  return fmt::format("this beamsift was built with {}, and {}", text(CUDART_VERSION),
                     driver == 0 ? "no driver was found" : "the driver is for " + text(driver));
}

// One worker. `all` lists the cards of all workers of the process.
class GpuBackend final : public Backend {
 public:
  GpuBackend(int card, const std::vector<int>& all)
      : card_(card), sharers_(std::ranges::count(all, card)), queues_(queue_count(all.size())) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, card), "reading its properties");
    device_ = properties.name;
    multiprocessors_ = properties.multiProcessorCount;
    require_kernels(card);
  }

  std::string name() const override { return "gpu"; }
  std::string device() const override { return device_; }
  BackendLimits limits() const override {
    return {.queues = queues_, .has_device = true, .free_device_bytes = free_device_bytes(card_) / sharers_};
  }

  std::unique_ptr<Residency> make_residency(const BufferShape& shape, ResidencyKind kind) override {
    return gpu::make_residency(kind, shape, make_memory_runtime(card_, shape.pages()));
  }
  std::unique_ptr<DeviceQueue> make_queue(Index memory_bytes) override {
    return std::make_unique<GpuQueue>(card_, multiprocessors_, memory_bytes);
  }

 private:
  int card_;
  Index sharers_;  // the workers on this card, this one included
  int queues_;
  std::string device_;
  int multiprocessors_ = 0;
};

}  // namespace

std::unique_ptr<Backend> make_backend(std::vector<int> cards, ResidencyKind residency) {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess)
    throw DeviceError(fmt::format("no usable GPU: {} ({})", cudaGetErrorString(status), driver_note()));
  if (cards.empty()) {
    cards.resize(count);
    std::iota(cards.begin(), cards.end(), 0);
  }
  std::vector<std::unique_ptr<Backend>> workers;
  for (const int card : cards) {
    if (card >= count)
      throw UsageError(fmt::format("there is no GPU {}; {} are visible, from 0", card, count));
    workers.push_back(std::make_unique<GpuBackend>(card, cards));
    require_support(residency, *make_memory_runtime(card, 0));
  }
  return std::make_unique<DividedBackend>(std::move(workers));
}

}  // namespace beamsift::gpu
