#pragma once

#include "gpu/device/runtime.hpp"
#include "pipeline/device/device_queue.hpp"

namespace beamsift::gpu {

// Throws DeviceError if this build has no code for the card.
void require_kernels(int card);

// One CUDA stream. Each operation is defined beside its kernel, in the file of its name.
class GpuQueue final : public DeviceQueue {
 public:
  GpuQueue(int card, int multiprocessors, Index memory_bytes);

  std::byte* memory() override { return memory_.get(); }
  void upload(void* target, const void* host, Index bytes) override;
  void download(void* host, const void* source, Index bytes) override;
  void fetch(void* target, const void* source, Index bytes) override;
  void clear(std::uint64_t* words, Index count) override;

  void reorder(const Reorder& reorder) override;
  void exclusive_scan(Index* values, Index count) override;
  Index compact(const Compaction& compaction) override;
  void solve(const LinearSystems& systems) override;

  void unpack(const Unpacking& unpacking) override;
  void blank(Plane plane, const Blank* blanks, Index count) override;

  const LaunchTarget& target() const { return target_; }

 private:
  static constexpr Index kStagingBytes = 4 * kMebibyte;
  static constexpr Index kScanBytes = 4 * kMebibyte;

  std::byte* stage(Index bytes);
  void wait();

  Allocation memory_;
  Allocation scan_state_;
  // Small arrays pass through here by kernel. A copy engine would queue them behind whole pages of samples.
  Allocation staging_;
  Index staged_bytes_ = 0;
  LaunchTarget target_;
};

// The base of the GPU's version of a set of kernels, which are launched on the queue's stream.
template <class Set>
struct GpuKernels : Set {
  explicit GpuKernels(GpuQueue& own) : Set(own), target_(own.target()) {}

 protected:
  const LaunchTarget& target_;
};

}  // namespace beamsift::gpu
