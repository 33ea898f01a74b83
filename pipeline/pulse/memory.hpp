#pragma once

// Plans the memory of a pulse search. One device queue calibrates: it cleans all beams into a slot of its
// PulseStore, and on a GPU an assisting queue finishes that work. The searching queues each follow some of
// the beams, and each has a PulseWorkspace (workspace.hpp).

#include "pipeline/beams/canceller.hpp"
#include "pipeline/graph/memory_plan.hpp"
#include "pipeline/pulse/cleaning/cleaner.hpp"

namespace beamsift {

// The arrays of the calibrating queue. A slot is room for the cleaned chunks of one block, in all beams.
struct PulseStore {
  // `base` is the start of the queue's memory, which the store does not own. If it is null, the store only
  // counts its bytes in `arena`.
  PulseStore(const PulsePlan& plan, const MemoryPlan& memory, std::byte* base)
      : arena(base),
        chunks(memory.buffer.stripe_spectra / plan.chunk),
        chunk_samples(plan.field.searched() * CleanChunk::shape(plan).beam_samples),
        samples(arena.take<std::int16_t>(memory.slots * chunks * chunk_samples)),
        cleaner(plan, arena, std::max<Index>(1, memory.side_queues)),
        canceller(plan.field, CleanChunk::shape(plan), arena) {}

  // The samples of a slot's chunk number `index`, laid out as CleanChunk::shape() says.
  std::int16_t* chunk(Index slot, Index index) const {
    return samples + (slot * chunks + index) * chunk_samples;
  }

  Arena arena;
  Index chunks;           // in one slot
  Index chunk_samples;    // of all searched beams together
  std::int16_t* samples;  // [slot][chunk][beam][channel][time]
  PulseCleaner::Workspace cleaner;
  Canceller::Workspace canceller;
};

// The chunks of History::spare. The first pass may be ahead of the fits, and those look one chunk back to
// sight other beams' bursts, unless the search is prompt.
inline Index spare_chunks(const PulsePlan& plan, const MemoryPlan& memory) {
  return memory.lead + (plan.field.measures && !memory.prompt ? 1 : 0);
}

// Chooses the size of a block, the slots and the device queues, to fit the limits. If the usual choice does
// not fit, it lets the stages overlap less and less, and for files then takes the beams in groups
// (readings.hpp). Throws MemoryError if that does not fit either.
MemoryPlan plan_memory(const PulsePlan& plan, const BackendLimits& limits, const BufferSettings& settings,
                       Intake intake = {});

}  // namespace beamsift
