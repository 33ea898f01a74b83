#pragma once

// How the pulse search is cut to fit its memory.

#include "pipeline/beams/canceller.hpp"
#include "pipeline/graph/memory_plan.hpp"
#include "pipeline/pulse/cleaning/cleaner.hpp"

namespace beamsift {

// The memory of the calibrating stage, with the slots that it fills for the searching queues. With no `base`
// it only counts its bytes. A slot holds the spans of one block.
struct PulseStore {
  PulseStore(const PulsePlan& plan, const MemoryPlan& memory, std::byte* base)
      : arena(base),
        spans(memory.buffer.stripe_spectra / plan.span),
        span_samples(plan.field.searched() * CleanSpan::shape(plan).beam_samples),
        samples(arena.take<std::int16_t>(memory.slots * spans * span_samples)),
        cleaner(plan, arena),
        canceller(plan.field, CleanSpan::shape(plan), arena) {}

  std::int16_t* span(Index slot, Index index) const {
    return samples + (slot * spans + index) * span_samples;
  }

  Arena arena;
  Index spans;
  Index span_samples;
  std::int16_t* samples;
  PulseCleaner::Workspace cleaner;
  Canceller::Workspace canceller;
};

// As Search::plan_memory().
MemoryPlan plan_memory(const PulsePlan& plan, const BackendLimits& limits, const BufferSettings& settings,
                       Intake intake = {});

}  // namespace beamsift
