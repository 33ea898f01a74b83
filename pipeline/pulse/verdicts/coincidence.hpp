#pragma once

#include "pipeline/beams/verdict.hpp"
#include "pipeline/pulse/fit/tracker.hpp"

namespace beamsift {

// One pulse, however many beams saw it.
struct Burst {
  Pulse strongest;
  std::vector<Sighting> sightings;  // one for each searched beam
};

// Sums the bursts' tracks in those of the engine's beams that have no fit of them. Its beams count from
// `first_beam`, and no other beam's sighting is touched. The tracker has erased each beam's own pulses, so
// one that only crosses a track adds nothing to it.
void sight_bursts(PulseEngine& engine, const PulseTracker& tracker, Index first_beam,
                  std::span<Burst> bursts);

}  // namespace beamsift
