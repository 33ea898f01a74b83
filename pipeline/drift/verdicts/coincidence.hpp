#pragma once

#include "pipeline/beams/verdict.hpp"
#include "pipeline/drift/engine.hpp"

namespace beamsift {

// One signal in one window, with all that the beams say of it.
struct DriftEvent {
  Hit hit;  // in the strongest beam
  Coincidence coincidence;
};

// The events that a tile answers for. `removed` has each searched beam's signals, which peeling has taken out
// of its plane in `beams`. So a signal that only crosses a track adds nothing to that track's sum.
std::vector<DriftEvent> find_events(DriftEngine& engine, const Tile& tile, const Stack& beams,
                                    std::span<const std::vector<Removal>> removed);

}  // namespace beamsift
