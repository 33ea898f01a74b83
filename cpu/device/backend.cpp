#include "cpu/device/backend.hpp"

#include <fmt/core.h>
#include <hwy/targets.h>

#include "cpu/device/queue.hpp"

namespace beamsift::cpu {
namespace {

// Kernels read the ring where the samples were written, so loading and evicting a page do nothing.
class HostResidency final : public Residency {
 public:
  explicit HostResidency(const BufferShape& shape)
      : page_bytes_(shape.page_bytes()), memory_(allocate(shape.ring_bytes())) {}

  std::byte* host_page(Index page) override { return memory_.get() + page * page_bytes_; }
  std::byte* device_page(Index page, Index /*index*/) override { return host_page(page); }
  void prepare_write(Index /*page*/) override {}
  void load(Index /*page*/, Index /*index*/, PageExtent /*extent*/) override {}
  void evict(Index /*page*/) override {}
  double wait(Index /*page*/) override { return 0; }

 private:
  Index page_bytes_;
  MappedMemory memory_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(ThreadPool& pool) : pool_(pool) {}

  std::string name() const override { return "cpu"; }
  std::string device() const override {
    return fmt::format("{}, threads: {}", hwy::TargetName(hwy::SupportedAndGeneratedTargets().front()),
                       pool_.threads());
  }
  // One queue is enough, since all threads share each operation. So memory does not grow with their number.
  BackendLimits limits() const override { return {}; }

  std::unique_ptr<Residency> make_residency(const BufferShape& shape, ResidencyKind /*kind*/) override {
    return std::make_unique<HostResidency>(shape);
  }
  std::unique_ptr<DeviceQueue> make_queue(Index memory_bytes) override {
    return std::make_unique<CpuQueue>(memory_bytes, pool_);
  }

 private:
  ThreadPool& pool_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(ThreadPool& pool) { return std::make_unique<CpuBackend>(pool); }

}  // namespace beamsift::cpu
