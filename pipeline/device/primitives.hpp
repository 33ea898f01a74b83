#pragma once

// The general operations that the searches are built from: block reordering, compaction, nested-loop
// expansion and batched LU. Each struct is the argument of a DeviceQueue call, and defines what that call
// does. Pointers are to the back end's memory.
//
// Headers that kernels include, such as this one, stay within C++17. The build defines BEAMSIFT_KERNEL as
// CUDA's host-and-device qualifier for nvcc, and as nothing for the host compiler.

#include <cstdint>

#include "pipeline/core/range.hpp"

namespace beamsift {

// A float made of four of these bytes is a NaN, which is how a plane marks a missing sample.
constexpr std::uint8_t kMissingByte = 0xff;

// Block reordering: a gather of blocks of bytes. A block is `block_bytes` long, and a grid is `blocks` blocks
// that follow each other in the target. For every grid g and block b, with i = source_block(g, b):
//
//   target[g][b] = the block at source + g * source_grid_bytes + i * block_bytes, or `fill` bytes if i < 0
//
// The source and the target must not overlap. When SPEAD heaps are put in order, for example, a grid is one
// spectrum and a block is one sub-band of it.
struct Reorder {
  const void* source;
  void* target;
  const Index* index;  // [run of grids][block]
  Index block_bytes;
  Index blocks;  // in each grid
  Index grids;
  Index source_grid_bytes;
  Index index_grid_stride;  // entries from one run's index to the next; 0 if all grids share one
  std::uint8_t fill;
  // Each run of this many grids shares one index. The first run lacks its first `first_grid` grids.
  Index grids_per_index = 1;
  Index first_grid = 0;

  BEAMSIFT_KERNEL Index source_block(Index grid, Index block) const {
    const Index run = grids_per_index == 1 ? grid : (grid + first_grid) / grids_per_index;
    return index[run * index_grid_stride + block];
  }
};

// A key that compaction kept, and its position among the keys.
struct Survivor {
  Index index;
  std::uint64_t key;
};

// Scan-based compaction: lists the non-zero keys as survivors, in order of index. If more than `capacity`
// keys are non-zero, the largest are kept, and of equal keys the earliest.
struct Compaction {
  const std::uint64_t* keys;
  Index count;
  Index* scratch;       // room for count + 1 values
  Survivor* survivors;  // room for `capacity`
  Index capacity;
};

// Nested-loop expansion runs `for each item, for each of its steps` as one flat loop, so that items with
// unequal numbers of steps still share the threads evenly. A LoopStep is one turn of the nested loops.
struct LoopStep {
  Index item;
  Index step;
};

// Finds turn number `flat` by bisection. `offsets` is the exclusive scan of the items' numbers of steps, and
// `flat` is less than their total. For items of 2, 0 and 3 steps, `offsets` is {0, 2, 2}, and turn 3 is step
// 1 of item 2.
BEAMSIFT_KERNEL inline LoopStep locate(const Index* offsets, Index items, Index flat) {
  // The answer is the last item that starts at or before `flat`, which passes over items without steps.
  Index low = 0;
  Index high = items;
  while (high - low > 1) {
    const Index middle = (low + high) / 2;
    (offsets[middle] <= flat ? low : high) = middle;
  }
  return {low, flat - offsets[low]};
}

// The most unknowns in a linear system. The GPU gives each row to one of the 32 threads of a warp.
constexpr int kMaxSystemOrder = 32;
// Systems of this order have a faster version, because the bandpass fits solve thousands of them for cubics.
constexpr int kSmallSystemOrder = 4;
// A system is singular if a pivot is no more than this share of the matrix's largest element. A double has
// about 16 digits, so such a pivot leaves fewer than four good ones.
constexpr double kSingularPivot = 1e-12;

// Batched LU with partial pivoting: solves `count` systems A x = b, each of `order` unknowns, up to
// kMaxSystemOrder. The matrices are not changed. A singular or non-finite system gets a solution of zeros.
struct LinearSystems {
  const double* matrices;  // [system][row][column]
  double* vectors;         // [system][row]; b on entry, and x afterwards
  int* singular;           // [system]; set to 1 if the system was not solved, and otherwise to 0
  int order;
  Index count;
};

}  // namespace beamsift
