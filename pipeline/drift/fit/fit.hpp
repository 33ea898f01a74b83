#pragma once

#include <vector>

#include "pipeline/drift/engine.hpp"
#include "pipeline/graph/block.hpp"

namespace beamsift {

// Fits position, drift and width around each seed, on ever finer grids. Returns the fits that reach
// the user's threshold. Several seeds may give the same signal.
std::vector<Hit> refine(DriftEngine& engine, std::span<const Seed> seeds);

// Finds each signal of the engine's calibrated block once.
//
// Any track that crosses a bright signal is itself bright, and such ghosts hide weaker signals. So
// the search goes in rounds: it takes the strongest signals, removes their tracks, and searches their
// surroundings again, until nothing is left. A weak signal is thus measured without its neighbours' power.
std::vector<Removal> peel(DriftEngine& engine, const Tile& tile, Findings& findings);

}  // namespace beamsift
