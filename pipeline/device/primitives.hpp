#pragma once

// Arguments of the operations that any search is built from. Pointers are to the back end's memory.
//
// Headers that kernels include stay within C++17. The build defines BEAMSIFT_KERNEL as CUDA's
// host-and-device qualifier for nvcc, and as nothing for the host compiler.

#include <cstddef>
#include <cstdint>

#include "pipeline/core/range.hpp"

namespace beamsift {

// A byte that makes every float built from it a NaN, which is how planes mark a missing sample.
constexpr std::uint8_t kMissingByte = 0xff;

// Block reordering. In each grid, target block i takes source block index[i], or `fill` bytes if
// that is negative.
struct Reorder {
  const void* source;
  void* target;
  const Index* index;
  Index block_bytes;
  Index blocks;  // per target grid; target grids are contiguous
  Index grids;
  Index source_grid_bytes;
  Index index_grid_stride;  // 0 if all grids share one index
  std::uint8_t fill;
  // Runs of this many grids share an index. Grid 0 is `first_grid` into its run.
  Index grids_per_index = 1;
  Index first_grid = 0;

  BEAMSIFT_KERNEL Index source_block(Index grid, Index block) const {
    const Index run = grids_per_index == 1 ? grid : (grid + first_grid) / grids_per_index;
    return index[run * index_grid_stride + block];
  }
};

struct Survivor {
  Index index;
  std::uint64_t key;
};

// Scan-based compaction. The non-zero keys survive, in index order. Beyond `capacity` the largest
// do, and of equal keys the first.
struct Compaction {
  const std::uint64_t* keys;
  Index count;
  Index* scratch;  // count + 1
  Survivor* survivors;
  Index capacity;
};

// Nested-loop expansion. `offsets` is the exclusive scan of each item's count of steps.
struct LoopStep {
  Index item;
  Index step;
};

BEAMSIFT_KERNEL inline LoopStep locate(const Index* offsets, Index items, Index flat) {
  // The last item that starts at or before `flat`; items of no steps before it are passed over.
  Index low = 0;
  Index high = items;
  while (high - low > 1) {
    const Index middle = (low + high) / 2;
    (offsets[middle] <= flat ? low : high) = middle;
  }
  return {low, flat - offsets[low]};
}

constexpr int kMaxSystemOrder = 32;
// The order that has a faster version of its own, because the bandpass fits solve thousands of such systems.
constexpr int kSmallSystemOrder = 4;
// A pivot this small beside the matrix's largest element leaves fewer than four good digits.
constexpr double kSingularPivot = 1e-12;

// Batched LU with partial pivoting. Each vector becomes its system's solution. A singular or
// non-finite system gives zeros and a 1 in `singular`.
struct LinearSystems {
  const double* matrices;  // [system][row][column]
  double* vectors;         // [system][row]
  int* singular;
  int order;
  Index count;
};

}  // namespace beamsift
