#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "gpu/device/residency.hpp"

namespace beamsift::test {

using Calls = std::vector<std::string>;

// Stands in for CUDA with host memory. As on a card, a copy is not done until something waits for it.
class RecordingRuntime final : public gpu::MemoryRuntime {
 public:
  explicit RecordingRuntime(Calls& calls, Index free_bytes = 1 << 20, bool shares_managed = true)
      : calls_(calls), free_bytes_(free_bytes), shares_managed_(shares_managed) {}

  Index free_device_bytes() override { return free_bytes_; }
  bool shares_managed_memory() override { return shares_managed_; }
  gpu::Allocation allocate(Memory kind, Index bytes) override {
    calls_.push_back(std::array{"pinned ", "device ", "managed "}.at(static_cast<int>(kind)) +
                     std::to_string(bytes));
    return {new std::byte[bytes], [this](const std::byte* memory) {
              calls_.emplace_back("free");
              delete[] memory;
            }};
  }
  void copy_to_device(Index page, std::byte* device, const std::byte* host, Index pitch,
                      PageExtent extent) override {
    calls_.push_back("copy " + std::to_string(page));
    queued_.emplace_back(page, [=] {
      for (Index row = 0; row < extent.rows; ++row)
        std::memcpy(device + row * pitch, host + row * pitch, extent.row_bytes);
    });
  }
  void prefetch(Index page, std::byte* /*managed*/, Index bytes, Side to) override {
    calls_.push_back((to == Side::host ? "to host " : "to device ") + std::to_string(page) + " " +
                     std::to_string(bytes));
  }
  double wait(Index page) override {
    for (; std::ranges::count(queued_, page, &Queued::first) > 0; queued_.erase(queued_.begin()))
      queued_.front().second();
    return 0.5;
  }
  void wait_for_all() noexcept override { calls_.emplace_back("drain"); }

 private:
  using Queued = std::pair<Index, std::function<void()>>;
  Calls& calls_;
  Index free_bytes_;
  bool shares_managed_;
  std::vector<Queued> queued_;
};

inline std::unique_ptr<Residency> recorded(ResidencyKind kind, const BufferShape& shape, Calls& calls) {
  return gpu::make_residency(kind, shape, std::make_unique<RecordingRuntime>(calls));
}

}  // namespace beamsift::test
