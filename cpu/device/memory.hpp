#pragma once

// The CPU back end's allocations, and its atomic maximum.

#include <atomic>
#include <cstdint>
#include <new>

#include "pipeline/core/mapped_memory.hpp"

namespace beamsift::cpu {

// Maps `bytes` of memory, which must be more than 0, or throws std::bad_alloc. So the memory goes back to the
// system between observations.
inline MappedMemory allocate(Index bytes) {
  MappedMemory memory = map_memory(bytes);
  if (!memory) throw std::bad_alloc();
  return memory;
}

// Atomically raises `*target` to `key` if that is larger, like CUDA's atomicMax.
inline void keep_max(std::uint64_t* target, std::uint64_t key) {
  const std::atomic_ref<std::uint64_t> best(*target);
  std::uint64_t seen = best.load(std::memory_order_relaxed);
  while (seen < key && !best.compare_exchange_weak(seen, key, std::memory_order_relaxed)) {
  }
}

}  // namespace beamsift::cpu
