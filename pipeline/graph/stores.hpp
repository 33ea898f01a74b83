#pragma once

// The memory of the calibrating stage, with the slots that it fills for the queues. With no memory, each
// only counts its bytes.

#include "pipeline/beams/canceller.hpp"
#include "pipeline/drift/calibration/calibrator.hpp"
#include "pipeline/graph/memory_plan.hpp"
#include "pipeline/pulse/cleaning/cleaner.hpp"

namespace beamsift {

// A slot holds one tile and window of all searched beams.
struct DriftStore {
  DriftStore(const DriftPlan& plan, const MemoryPlan& memory, std::byte* base)
      : arena(base),
        widest(shape(plan, TileWidths(plan, memory.core_channels).plane)),
        slot_samples(plan.field.searched() * widest.beam_samples),
        samples(arena.take<float>(memory.slots * slot_samples)),
        calibrator(plan, memory.core_channels, arena),
        canceller(plan.field, widest, arena) {}

  Stack stack(Index slot, const Tile& tile) const {
    Stack beams = widest;
    beams.samples = samples + slot * slot_samples;
    beams.width = tile.plane.size();
    return beams;
  }

  Arena arena;
  Stack widest;
  Index slot_samples;
  float* samples;
  DriftCalibrator::Workspace calibrator;
  Canceller::Workspace canceller;

 private:
  static Stack shape(const DriftPlan& plan, Index width) {
    return {nullptr,           false, Stack::spacing(plan.tree.spectra * width),
            plan.tree.spectra, width, plan.patch_channels};
  }
};

// A slot holds the spans of one block.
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

}  // namespace beamsift
