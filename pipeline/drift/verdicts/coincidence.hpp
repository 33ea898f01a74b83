#pragma once

// Compares the beams of one tile and window. Hits on the same track in several beams become one event, and
// the track is measured in the beams that had no hit. pipeline/beams/verdict.hpp judges the result.

#include "pipeline/beams/verdict.hpp"
#include "pipeline/core/thread_pool.hpp"
#include "pipeline/drift/engine.hpp"

namespace beamsift {

// A thread takes this many of a tile's signals at a time.
constexpr Index kEventsPerTask = 128;

// One signal in one window, with all that the beams say of it.
struct DriftEvent {
  Hit hit;  // from the beam in which it is strongest
  Coincidence coincidence;
};

// Returns the events that the tile owns. The engine must be attached to that tile. `removed` has each
// searched beam's signals, which peel() has taken out of that beam's plane in `beams`. So a signal that only
// crosses a track adds nothing to that track's sum.
std::vector<DriftEvent> find_events(DriftEngine& engine, const Tile& tile, const Stack& beams,
                                    std::span<const std::vector<Removal>> removed, ThreadPool& pool);

}  // namespace beamsift
