#pragma once

// The exact pass: from the seeds of the first pass to one fitted track for each signal. Both functions work
// on the plane that the engine is attached to, from the engine's thread. trials.hpp defines the S/N.

#include <vector>

#include "pipeline/drift/engine.hpp"
#include "pipeline/graph/block.hpp"

namespace beamsift {

// Fits position, drift and width around each seed, on ever finer grids, and returns the fits that reach the
// user's threshold. A signal that is on for a small part of the window is fitted on that part. Each fit is
// then compared with the models of interference (motion.hpp and bursts.hpp), and becomes a stationary track
// or separate impulses if those fit better. Several seeds may give the same signal.
std::vector<Hit> refine(DriftEngine& engine, std::span<const Seed> seeds);

// Finds each signal in the tile's searched channels once, and takes it out of the plane. The result includes
// signals that a neighbouring tile owns. Adds the time taken, and the number of seeds that were never fitted,
// to `findings`.
//
// Any track that crosses a bright signal is itself bright, and such ghosts hide weaker signals. So the search
// goes in rounds: it takes the strongest signals, removes their tracks, and searches their surroundings
// again, until nothing is left. A weak signal is thus measured without its neighbours' power.
std::vector<Removal> peel(DriftEngine& engine, const Tile& tile, Findings& findings);

}  // namespace beamsift
