#pragma once

// Plans the memory of a pulse search. One device queue calibrates: it cleans all beams into a slot of its
// PulseStore, and on a GPU an assisting queue finishes that work. The searching queues each follow some of
// the beams, and each has a PulseWorkspace (workspace.hpp).

#include "pipeline/beams/canceller.hpp"
#include "pipeline/graph/memory_plan.hpp"
#include "pipeline/pulse/cleaning/cleaner.hpp"
#include "pipeline/pulse/workspace.hpp"

namespace beamsift {

// The most chunks by which the first pass may be ahead of the fits. A stream has no lead.
constexpr Index kMostLead = 3;

// The arrays of the calibrating queue. It has room for MemoryPlan::slots blocks, and uses that room chunk by
// chunk, so here a slot is one cleaned chunk of all beams.
struct PulseStore {
  // `base` is the start of the queue's memory, which the store does not own. If it is null, the store only
  // counts its bytes in `arena`.
  PulseStore(const PulsePlan& plan, const MemoryPlan& memory, std::byte* base)
      : arena(base),
        slots(memory.slots * memory.buffer.stripe_spectra / plan.chunk),
        chunk_samples(plan.field.searched() * CleanChunk::shape(plan).beam_samples),
        samples(arena.take<std::int16_t>(slots * chunk_samples)),
        cleaner(plan, arena, std::max<Index>(1, memory.side_queues)),
        canceller(plan.field, CleanChunk::shape(plan), arena) {}

  // A slot's samples, laid out as CleanChunk::shape() says.
  std::int16_t* chunk(Index slot) const { return samples + slot * chunk_samples; }

  Arena arena;
  Index slots;
  Index chunk_samples;    // of all searched beams together
  std::int16_t* samples;  // [slot][beam][channel][time]
  PulseCleaner::Workspace cleaner;
  Canceller::Workspace canceller;
};

// For how many chunks the fits may go on before they sight a chunk's bursts (sighter.hpp). A compact history
// cannot look back, so there that only puts off the wait until the next chunk has been searched.
inline Index sighting_lag(const PulsePlan& plan, const MemoryPlan& memory) {
  if (!plan.field.measures || memory.prompt) return 0;
  return plan.history.compact_levels > 0 ? 1 : std::max<Index>(1, memory.lead);
}

inline Leeway leeway_of(const PulsePlan& plan, const MemoryPlan& memory) {
  return {memory.lead, plan.history.compact_levels > 0 ? 0 : sighting_lag(plan, memory)};
}

// Chooses the size of a block, the slots and the device queues, to fit the limits. If the usual choice does
// not fit, it lets the stages overlap less and less, and for files then takes the beams in groups
// (readings.hpp). Throws MemoryError if that does not fit either.
MemoryPlan plan_memory(const PulsePlan& plan, const BackendLimits& limits, const BufferSettings& settings,
                       Intake intake = {});

}  // namespace beamsift
