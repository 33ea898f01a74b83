#pragma once

// Turns the peaks of the first pass into seeds, which are the rough tracks that fits start from.

#include <span>
#include <vector>

#include "pipeline/device/primitives.hpp"
#include "pipeline/pulse/plan.hpp"
#include "pipeline/pulse/pulse.hpp"

namespace beamsift {

// Returns the seeds of the chunk that starts at spectrum `first`. `cells` are one beam's, in the order in
// which PulseEngine::search() gave them. A cell gives no seed if a neighbouring cell has a stronger peak on a
// track that touches its own.
std::vector<Pulse> seeds_of(const PulsePlan& plan, std::span<const Survivor> cells, Index first);

// The same for the cells of several beams, as [beam].
using BeamSeeds = std::vector<std::vector<Pulse>>;
BeamSeeds seeds_by_beam(const PulsePlan& plan, std::span<const Survivor> cells, Index first, Index beams);

// Says which seeds to keep, if only `limit` may be. Each octave of DM and of width has an equal claim, and
// loses its weakest seeds first. So a storm of interference at low DM or large width cannot push out a burst
// elsewhere.
std::vector<bool> within_budget(const PulsePlan& plan, std::span<const Pulse> seeds, Index limit);

}  // namespace beamsift
