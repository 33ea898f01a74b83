#pragma once

// The layout of a searching device queue's memory in the pulse search.

#include "pipeline/pulse/first_pass/first_pass.hpp"

namespace beamsift {

// The arrays of one PulseEngine, which follows `beams` beams through an observation. All pointers are into
// the back end's memory. The members take their room from the arena in the order in which they are declared.
struct PulseWorkspace {
  // The most erasures or masks in one launch. More take more launches, with the same result. The size is a
  // judgement, not a measurement.
  static constexpr Index kBatch = 8192;

  // The plan must outlive the workspace. If `memory` is null, the workspace
  // only counts `bytes`.
  PulseWorkspace(const PulsePlan& plan, Index beams, Index spare_chunks, std::byte* memory)
      : arena(memory),
        first_pass(plan, beams, spare_chunks, arena),
        shares(arena.take<std::uint32_t>(plan.header.channels)),
        compact_rings(arena.take<CompactRing>(std::ssize(plan.history.compact_rings))),
        compact{.words = arena.take<std::uint32_t>(beams * plan.history.compact_blocks * kBlockWords),
                .steps = arena.take<StepCode>(beams * plan.history.compact_blocks),
                .beam_blocks = plan.history.compact_blocks,
                .rings = compact_rings,
                .level_count = plan.history.compact_levels,
                .chunk_bits = std::ilogb(plan.chunk),
                .chunks = 0} {}

  Arena arena;
  FirstPassWorkspace first_pass;
  std::uint32_t* shares;  // [channel]
  CompactRing* compact_rings;
  CompactHistory compact;
  SampleBox* masks = arena.take<SampleBox>(kBatch);
  Erasure* erasures = arena.take<Erasure>(kBatch);

  Index bytes = arena.bytes();
};

}  // namespace beamsift
