#include "gpu/device/residency.hpp"

#include <fmt/core.h>

#include "pipeline/core/errors.hpp"

namespace beamsift::gpu {
namespace {

using Memory = MemoryRuntime::Memory;
using Side = MemoryRuntime::Side;

class ExplicitResidency final : public Residency {
 public:
  ExplicitResidency(const BufferShape& shape, std::unique_ptr<MemoryRuntime> runtime)
      : shape_(shape),
        runtime_(std::move(runtime)),
        ring_(shape.written_on_device ? nullptr : runtime_->allocate(Memory::pinned, shape.host_bytes())),
        device_pages_(runtime_->allocate(Memory::device, shape.device_bytes())) {}
  ~ExplicitResidency() override { runtime_->wait_for_all(); }

  std::byte* host_page(Index page) override { return ring_.get() + page * shape_.page_bytes(); }
  std::byte* device_page(Index /*page*/, Index index) override { return on_device(index); }
  // A copy of the page's old samples may still be reading the host's memory.
  void prepare_write(Index page) override { runtime_->wait(page); }
  void load(Index page, Index index, PageExtent extent) override {
    runtime_->copy_to_device(page, on_device(index), host_page(page), shape_.row_bytes, extent);
  }
  // Kernels never write to a page, so the host's copy is still good.
  void evict(Index /*page*/) override {}
  double wait(Index page) override { return runtime_->wait(page); }

 private:
  std::byte* on_device(Index index) const { return device_pages_.get() + index * shape_.page_bytes(); }

  BufferShape shape_;
  std::unique_ptr<MemoryRuntime> runtime_;
  Allocation ring_;
  Allocation device_pages_;
};

class ManagedResidency final : public Residency {
 public:
  ManagedResidency(const BufferShape& shape, std::unique_ptr<MemoryRuntime> runtime)
      : shape_(shape), runtime_(std::move(runtime)) {
    if (const Index free = runtime_->free_device_bytes(); shape.ring_bytes() > free) {
      throw MemoryError(
          fmt::format("a managed buffer of {} MiB is larger than the card's {} MiB of free memory; "
                      "set buffer.residency to explicit",
                      ceil_div(shape.ring_bytes(), kMebibyte), free / kMebibyte));
    }
    ring_ = runtime_->allocate(Memory::managed, shape.ring_bytes());
  }
  ~ManagedResidency() override { runtime_->wait_for_all(); }

  std::byte* host_page(Index page) override { return ring_.get() + page * shape_.page_bytes(); }
  std::byte* device_page(Index page, Index /*index*/) override { return host_page(page); }
  // Moving the page to the writer's side at once costs far less than the faults that it would take there.
  void prepare_write(Index page) override {
    runtime_->prefetch(page, host_page(page), shape_.page_bytes(),
                       shape_.written_on_device ? Side::device : Side::host);
    runtime_->wait(page);
  }
  void load(Index page, Index /*index*/, PageExtent extent) override {
    runtime_->prefetch(page, host_page(page), extent.rows * shape_.row_bytes, Side::device);
  }
  void evict(Index page) override {
    runtime_->prefetch(page, host_page(page), shape_.page_bytes(), Side::host);
  }
  double wait(Index page) override { return runtime_->wait(page); }

 private:
  BufferShape shape_;
  std::unique_ptr<MemoryRuntime> runtime_;
  Allocation ring_;
};

}  // namespace

void require_support(ResidencyKind kind, MemoryRuntime& runtime) {
  if (kind != ResidencyKind::managed || runtime.shares_managed_memory()) return;
  throw UsageError(
      "buffer.residency is managed, but this GPU and its driver lack concurrent managed access; set it to "
      "explicit");
}

std::unique_ptr<Residency> make_residency(ResidencyKind kind, const BufferShape& shape,
                                          std::unique_ptr<MemoryRuntime> runtime) {
  require_support(kind, *runtime);
  if (kind == ResidencyKind::managed) return std::make_unique<ManagedResidency>(shape, std::move(runtime));
  return std::make_unique<ExplicitResidency>(shape, std::move(runtime));
}

}  // namespace beamsift::gpu
