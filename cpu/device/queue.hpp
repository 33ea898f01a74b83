#pragma once

#include "cpu/device/memory.hpp"
#include "pipeline/core/thread_pool.hpp"
#include "pipeline/device/device_queue.hpp"

namespace beamsift::cpu {

// Samples per task: enough to hide the pool's overhead, few enough to share out a small tile.
constexpr Index kGrain = 65536;

// Runs each operation to its end, on all the pool's threads. Each is defined in the file of its name.
class CpuQueue final : public DeviceQueue {
 public:
  CpuQueue(Index memory_bytes, ThreadPool& pool) : memory_(allocate(memory_bytes)), pool_(pool) {}

  std::byte* memory() override { return memory_.get(); }
  void upload(void* target, const void* host, Index bytes) override;
  void download(void* host, const void* source, Index bytes) override;
  void fetch(void* target, const void* source, Index bytes) override { upload(target, source, bytes); }
  void clear(std::uint64_t* words, Index count) override;

  void reorder(const Reorder& reorder) override;
  void exclusive_scan(Index* values, Index count) override;
  Index compact(const Compaction& compaction) override;
  void solve(const LinearSystems& systems) override;

  void unpack(const Unpacking& unpacking) override;
  void blank(Plane plane, const Blank* blanks, Index count) override;

  ThreadPool& pool() const { return pool_; }

 private:
  Memory memory_;
  ThreadPool& pool_;
};

// The base of the CPU's version of a set of kernels. Its queue must be a CpuQueue.
template <class Set>
struct CpuKernels : Set {
  explicit CpuKernels(CpuQueue& own) : Set(own), pool_(own.pool()) {}

 protected:
  ThreadPool& pool_;
};

}  // namespace beamsift::cpu
