#pragma once

// The CPU's DeviceQueue, and the base of the CPU's sets of kernels.

#include "cpu/device/memory.hpp"
#include "pipeline/core/thread_pool.hpp"
#include "pipeline/device/device_queue.hpp"

namespace beamsift::cpu {

// The samples in one task of the thread pool. The number is a judgement, not a measurement: enough to hide
// the cost of handing out a task, and few enough that a small tile still gives every thread some work.
constexpr Index kGrain = 65536;

// A block of host memory, and loops that run on a thread pool, which must outlive the queue. DeviceQueue
// states the contract. Nothing is really queued: each operation has finished when its call returns.
class CpuQueue final : public DeviceQueue {
 public:
  CpuQueue(Index memory_bytes, ThreadPool& pool) : memory_(allocate(memory_bytes)), pool_(pool) {}

  std::byte* memory() override { return memory_.get(); }
  void upload(void* target, const void* host, Index bytes) override {
    std::copy_n(static_cast<const std::byte*>(host), bytes, static_cast<std::byte*>(target));
  }
  void download(void* host, const void* source, Index bytes) override { upload(host, source, bytes); }
  void fetch(void* target, const void* source, Index bytes) override { upload(target, source, bytes); }
  void fill(std::uint64_t* words, Index count, std::uint64_t value) override {
    std::fill_n(words, count, value);
  }

  void reorder(const Reorder& reorder) override;
  void exclusive_scan(Index* values, Index count) override;
  Index compact(const Compaction& compaction) override;
  void solve(const LinearSystems& systems) override;

  void unpack(const Unpacking& unpacking) override;
  void blank(Plane plane, const Blank* blanks, Index count) override;

  ThreadPool& pool() const { return pool_; }

 private:
  MappedMemory memory_;
  ThreadPool& pool_;
};

// The base of the CPU's version of a set of kernels, such as BeamKernels. It runs them on the queue's pool.
template <class Set>
struct CpuKernels : Set {
  explicit CpuKernels(CpuQueue& own) : Set(own), pool_(own.pool()) {}

 protected:
  ThreadPool& pool_;
};

}  // namespace beamsift::cpu
