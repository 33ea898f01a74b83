#pragma once

#include <span>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift {

struct PageState {
  Index stripe = -1;  // counted from the start of the run, not modulo the ring
  Index beam = 0;
  bool filled = false;    // holds samples that a reader may still want
  bool resident = false;  // on the device, or on its way
  bool leased = false;    // a reader has it, or is waiting for it
};

struct Hints {
  Range writing_stripes;
  Range reading_beams;
  Range reading_stripes;
};

struct Move {
  enum class Kind { load, evict };
  Kind kind;
  Index page;

  bool operator==(const Move&) const = default;
};

// Pages this many reads ahead of the hinted one count as its neighbours.
constexpr Index kNeighbourReads = 2;
// Written pages go at most this many reads ahead. CUDA makes a caller wait once about 30 page copies
// are queued, and the readers would wait behind it.
constexpr Index kWriteAheadReads = 12;

// Turns hints into moves, most urgent first, for a device with room for `capacity` pages.
// Readers go through the beams of a stretch of time in order, and then on in time.
//  - Leased pages, the hinted read and its neighbours are loaded.
//  - So are the stripes being written and their neighbours, while everything filled fits. If it did
//    not, they would be evicted before their turn and cross the bus twice.
//  - A page leaves only to make room for one that is needed sooner, the most distant first.
std::vector<Move> plan_moves(std::span<const PageState> pages, const Hints& hints, Index beams,
                             Index capacity);

}  // namespace beamsift
