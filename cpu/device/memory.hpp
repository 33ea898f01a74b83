#pragma once

// The CPU back end's allocations, and its atomic maximum.

#include <sys/mman.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include "pipeline/core/range.hpp"

namespace beamsift::cpu {

struct Unmap {
  Index bytes;
  void operator()(std::byte* memory) const { munmap(memory, bytes); }
};
using Memory = std::unique_ptr<std::byte, Unmap>;

// Maps `bytes` of memory, which must be more than 0, or throws std::bad_alloc. Unlike memory from malloc, it
// always goes back to the system between observations. Huge pages, where the system allows them, make the
// first touch several times cheaper.
inline Memory allocate(Index bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  madvise(memory, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), Unmap{bytes}};
}

// Atomically raises `*target` to `key` if that is larger, like CUDA's atomicMax.
inline void keep_max(std::uint64_t* target, std::uint64_t key) {
  const std::atomic_ref<std::uint64_t> best(*target);
  std::uint64_t seen = best.load(std::memory_order_relaxed);
  while (seen < key && !best.compare_exchange_weak(seen, key, std::memory_order_relaxed)) {
  }
}

}  // namespace beamsift::cpu
