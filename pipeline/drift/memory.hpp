#pragma once

// How the drift search is cut to fit its memory.

#include "pipeline/beams/canceller.hpp"
#include "pipeline/drift/calibration/calibrator.hpp"
#include "pipeline/graph/memory_plan.hpp"

namespace beamsift {

// The memory of the calibrating stage, with the slots that it fills for the searching queues. With no `base`
// it only counts its bytes. A slot holds one tile and window of all searched beams.
struct DriftStore {
  DriftStore(const DriftPlan& plan, const MemoryPlan& memory, std::byte* base)
      : arena(base),
        width(TileWidths(plan, memory.core_channels).plane),
        widest{nullptr,           false, Stack::spacing(plan.tree.spectra * width),
               plan.tree.spectra, width, plan.patch_channels},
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
  Index width;  // of the widest plane
  Stack widest;
  Index slot_samples;
  float* samples;
  DriftCalibrator::Workspace calibrator;
  Canceller::Workspace canceller;
};

// As Search::plan_memory().
MemoryPlan plan_memory(const DriftPlan& plan, const BackendLimits& limits, const BufferSettings& settings,
                       Intake intake = {});

}  // namespace beamsift
