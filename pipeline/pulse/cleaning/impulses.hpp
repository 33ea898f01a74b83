#pragma once

// Finds the impulses in a cleaned chunk: sparks, packets and radar pulses, in any part of the band. Left in,
// each would raise the first pass's noise, give seeds on every track that crosses it, and need a fit.
//
// Each bright box is compared with sweeps through it. It is an impulse if no sweep fits better, and either
// its measured delay is surely too short for the sky, or boxes like it keep coming. The fit would call both
// kinds interference. Anything else is left for the fit to judge.

#include <functional>
#include <span>
#include <vector>

#include "pipeline/pulse/recurrence.hpp"

namespace beamsift {

// One beam's cleaned chunk, as the host sees it.
struct AlarmedChunk {
  Index first = 0;                       // its first spectrum, counted as Blip::time is
  std::span<const std::uint8_t> alarms;  // as alarms.hpp wrote them
  std::vector<GroupSum> groups;          // [spectrum][group]
  // Fetches some channels' cleaned samples, as [channel][time]. It is asked for each group at most once.
  std::function<std::vector<std::int16_t>(Range channels)> fetch;
};

// Its spectra count from the start of the chunk.
struct ChunkImpulse {
  Region box;         // where it is brightest
  Region region;      // what is to be removed
  Index samples = 0;  // of those, how many are present and in no earlier impulse
};

// `recent` holds the beam's undispersed boxes, and gets this chunk's.
std::vector<ChunkImpulse> find_impulses(const PulsePlan& plan, AlarmedChunk chunk, Recurrence& recent);

}  // namespace beamsift
