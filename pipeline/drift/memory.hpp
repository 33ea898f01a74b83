#pragma once

// How the drift search is cut to fit its memory, and the layout of the calibrating queue's memory.

#include "pipeline/beams/canceller.hpp"
#include "pipeline/drift/calibration/calibrator.hpp"
#include "pipeline/graph/memory_plan.hpp"

namespace beamsift {

// The memory of the calibrating queue: the slots that it fills for the searching queues, and the workspaces
// of the calibrator and the canceller. A slot holds one tile and window of all searched beams. The store does
// not own the memory at `base`. With a null `base` it only counts bytes, in `arena`.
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

  // Views a slot as the planes of that tile.
  Stack stack(Index slot, const Tile& tile) const {
    Stack beams = widest;
    beams.samples = samples + slot * slot_samples;
    beams.width = tile.plane.size();
    return beams;
  }

  Arena arena;
  Index width;   // of the widest plane
  Stack widest;  // the shape of a slot, without its samples
  Index slot_samples;
  float* samples;  // [slot][beam][spectrum][column]
  DriftCalibrator::Workspace calibrator;
  Canceller::Workspace canceller;
};

// Chooses the size of the tiles and the numbers of queues, slots and stripes. Throws MemoryError, with the
// memory that it needs, if even the smallest choice does not fit.
MemoryPlan plan_memory(const DriftPlan& plan, const BackendLimits& limits, const BufferSettings& settings,
                       Intake intake = {});

}  // namespace beamsift
