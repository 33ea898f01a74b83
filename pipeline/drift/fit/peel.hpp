#pragma once

#include <vector>

#include "pipeline/core/stopwatch.hpp"
#include "pipeline/drift/engine.hpp"

namespace beamsift {

struct Peeled {
  std::vector<Removal> removed;  // also those that another tile answers for
  Index dropped = 0;             // seeds that were never measured
};

// Finds each signal of the engine's calibrated block once.
//
// Any track that crosses a bright signal is itself bright, and such ghosts hide weaker signals. So
// the search goes in rounds: it takes the strongest signals, removes their tracks, and searches their
// surroundings again, until nothing is left. A weak signal is thus measured without its neighbours' power.
Peeled peel(DriftEngine& engine, const Tile& tile, StageTimes& times);

}  // namespace beamsift
