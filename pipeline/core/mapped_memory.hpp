#pragma once

// Large blocks of host memory. Huge pages, where the system allows them, make the first touch several times
// cheaper, and later copies faster.

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift {

// On x86-64, and on Arm with pages of 4 KiB. Another size costs only speed.
constexpr Index kHugePageBytes = 2 * kMebibyte;

struct Unmap {
  Index bytes;
  void operator()(std::byte* memory) const;
};
using MappedMemory = std::unique_ptr<std::byte, Unmap>;

// Maps `bytes` of memory, which must be more than 0, or returns null. A whole number of huge pages starts on
// the boundary of one. Unlike memory from malloc, it always goes back to the system when it is freed.
MappedMemory map_memory(Index bytes);

// Gives out blocks of one size, and maps many at a time. Mapping waits for the page faults that are under way
// beside it, so threads that each mapped and then touched a huge page would all take turns. A block takes no
// memory until it is touched. Any thread may call take().
class BlockMapper {
 public:
  explicit BlockMapper(Index block_bytes);

  // Returns null if the system refuses. The block may outlive the mapper.
  MappedMemory take();

 private:
  Index block_bytes_;  // in whole pages
  std::mutex mutex_;
  MappedMemory rest_;  // mapped, and not given out yet
};

// That many zeros, whose pages are all mapped already, so that no later write waits for a page fault.
std::vector<std::byte> resident_zeros(Index bytes);

}  // namespace beamsift
