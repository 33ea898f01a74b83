#pragma once

// The GPU's DeviceQueue, and the base of the GPU's sets of kernels.

#include "gpu/device/runtime.hpp"
#include "pipeline/core/stopwatch.hpp"
#include "pipeline/device/device_queue.hpp"

namespace beamsift::gpu {

// Throws DeviceError if this build has no code for the card.
void require_kernels(int card);

// A CUDA stream and a block of one card's memory. DeviceQueue states the contract. Each operation is defined
// beside its kernel, in a .cu file of this folder.
class GpuQueue final : public DeviceQueue {
 public:
  // Throws MemoryError if the card or the host lacks the memory.
  GpuQueue(int card, int multiprocessors, Index memory_bytes);

  std::byte* memory() override { return memory_.get(); }
  void upload(void* target, const void* host, Index bytes) override;
  void download(void* host, const void* source, Index bytes) override;
  void fetch(void* target, const void* source, Index bytes) override;
  void fill(std::uint64_t* words, Index count, std::uint64_t value) override;

  void reorder(const Reorder& reorder) override;
  void exclusive_scan(Index* values, Index count) override;
  Index compact(const Compaction& compaction) override;
  void solve(const LinearSystems& systems) override;

  void unpack(const Unpacking& unpacking) override;
  void blank(Plane plane, const Blank* blanks, Index count) override;

  const LaunchTarget& target() const { return target_; }

  // The staging memory is pinned host memory that kernels can read and write. A larger transfer goes in parts
  // of this size, with a wait for each. The size is a judgement, not a measurement.
  static constexpr Index kStagingBytes = 4 * kMebibyte;
  // Reserves up to kStagingBytes of the staging memory. If too little is left, it first waits for the stream.
  std::byte* stage(Index bytes);
  // The staging memory keeps its contents until the next call of stage().
  void wait() override;
  // The same, if the last kernel has no work left once it has written what makes `answered` true. That is
  // seen sooner than the kernel's end. After a while this leaves it to wait(), which also reports errors.
  template <class Answered>
  void wait_for(const Answered& answered) {
    constexpr double kPatienceS = 0.001;
    for (const Stopwatch watch; !answered();) {
      if (watch.seconds() > kPatienceS) return wait();
    }
    staged_bytes_ = 0;
  }
  // The same, for long work. The thread wakes late, but leaves its core to others meanwhile.
  void wait_asleep();

 private:
  static constexpr Index kStagingAlignment = 256;  // as from cudaMalloc
  // Scratch memory for CUB's scan. The size is a judgement; a scan that needs more throws DeviceError.
  static constexpr Index kScanBytes = 4 * kMebibyte;

  Allocation memory_;
  Allocation scan_state_;
  // Pinned host memory through which a kernel copies uploads and downloads. CUDA's copy engines would queue
  // these small arrays behind whole pages of samples.
  Allocation staging_;
  Index staged_bytes_ = 0;
  Event finished_;       // made when it is first needed
  LaunchTarget target_;  // last, so that the stream is drained before the memory is freed
};

// The base of the GPU's version of a set of kernels, such as BeamKernels. It launches them on `target_`,
// which is the queue's stream.
template <class Set>
struct GpuKernels : Set {
  explicit GpuKernels(GpuQueue& own) : Set(own), target_(own.target()) {}

 protected:
  const LaunchTarget& target_;
};

}  // namespace beamsift::gpu
