#pragma once

#include <span>
#include <vector>

#include "pipeline/device/primitives.hpp"
#include "pipeline/pulse/plan.hpp"
#include "pipeline/pulse/pulse.hpp"

namespace beamsift {

// The local maxima among one beam's cells, for the chunk that starts at spectrum `first`.
std::vector<Pulse> seeds_of(const PulsePlan& plan, std::span<const Survivor> cells, Index first);

// The seeds that a budget of `limit` keeps. Each octave of DM and of width has an equal claim on it and
// loses its weakest first, so a storm at low DM or large width cannot push out a burst elsewhere.
std::vector<bool> within_budget(const PulsePlan& plan, std::span<const Pulse> seeds, Index limit);

}  // namespace beamsift
