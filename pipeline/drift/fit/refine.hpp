#pragma once

#include <span>
#include <vector>

#include "pipeline/drift/engine.hpp"

namespace beamsift {

// Fits position, drift and width around each seed, on ever finer grids. Returns the fits that reach
// the user's threshold. Several seeds may give the same signal.
std::vector<Hit> refine(DriftEngine& engine, std::span<const Seed> seeds);

}  // namespace beamsift
