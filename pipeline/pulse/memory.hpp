#pragma once

// How the pulse search is cut to fit its memory.

#include "pipeline/beams/canceller.hpp"
#include "pipeline/graph/memory_plan.hpp"
#include "pipeline/pulse/cleaning/cleaner.hpp"

namespace beamsift {

// The memory of the calibrating stage, with the slots that it fills for the searching queues. With no `base`
// it only counts its bytes. A slot holds the chunks of one block.
struct PulseStore {
  PulseStore(const PulsePlan& plan, const MemoryPlan& memory, std::byte* base)
      : arena(base),
        chunks(memory.buffer.stripe_spectra / plan.chunk),
        chunk_samples(plan.field.searched() * CleanChunk::shape(plan).beam_samples),
        samples(arena.take<std::int16_t>(memory.slots * chunks * chunk_samples)),
        cleaner(plan, arena),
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

// As Search::plan_memory().
MemoryPlan plan_memory(const PulsePlan& plan, const BackendLimits& limits, const BufferSettings& settings,
                       Intake intake = {});

}  // namespace beamsift
