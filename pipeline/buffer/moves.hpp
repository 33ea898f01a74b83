#pragma once

// The prefetch policy of the multibeam buffer: which pages go to the device, and which make room for them.
// The policy is a pure function, so it is tested without a GPU. residency.hpp explains stripes and pages.

#include <span>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift {

// What the policy knows of one page of the ring.
struct PageState {
  Index stripe = -1;  // counted from the start of the run, not modulo the ring
  Index beam = 0;
  bool filled = false;    // holds samples that a reader may still want
  bool resident = false;  // on the device, or on its way
  bool leased = false;    // a reader is using the page, or is waiting for it
};

// What the writer and the readers last announced that they would do. Stripes count from the start of the run.
struct Hints {
  Range writing_stripes;
  Range reading_beams;
  Range reading_stripes;
};

// One step of a plan. `page` is an index into the pages that plan_moves() was given.
struct Move {
  enum class Kind { load, evict };
  Kind kind;
  Index page;

  bool operator==(const Move&) const = default;
};

// A read is one beam's turn at the stripes being read. The pages of this many reads after the hinted ones are
// always loaded, so that they cross the bus while kernels work. The value is a judgement, not a measurement:
// a larger one hides more delay and takes more of the device's memory.
constexpr Index kNeighbourReads = 2;
// Freshly written pages are loaded only if they are needed within this many reads. Pages cross the bus in
// turn, so more could hold up one that is needed sooner. The value is a judgement.
constexpr Index kWriteAheadReads = 12;

// Turns hints into moves, most urgent first, for a device with room for `capacity` pages. It assumes that
// readers take the `beams` beams of a stretch of time in order, and then go on to the next stretch.
//  - Leased pages, the hinted reads, and as many after them are loaded; at least kNeighbourReads.
//  - The stripes being written, and one stripe on each side, are loaded too if all filled pages fit the
//    device. Otherwise they would be evicted before their turn, and cross the bus twice.
//  - A page is evicted only to make room for a page that is needed sooner. The page that is needed last goes
//    first, and a leased page never goes.
std::vector<Move> plan_moves(std::span<const PageState> pages, const Hints& hints, Index beams,
                             Index capacity);

}  // namespace beamsift
