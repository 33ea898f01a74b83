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

  // The plan must outlive the workspace. If `memory` is null, the workspace only counts `bytes`.
  PulseWorkspace(const PulsePlan& plan, Index beams, Index spare_chunks, std::byte* memory)
      : arena(memory),
        first_pass(plan, beams, spare_chunks, arena),
        saved_bytes(looks_back(plan, spare_chunks) ? log_bytes(plan, beams) : 0) {}

  // Only fits that sight bursts look back, and only in a plain history. With one spare chunk they sight each
  // chunk before they erase in the next, so they have nothing to undo.
  static bool looks_back(const PulsePlan& plan, Index spare_chunks) {
    return plan.field.measures && plan.history.compact_levels == 0 && spare_chunks > 1;
  }
  // This is enough for the pulses of a few chunks of a busy site. The beams' mean has a queue to itself, and
  // the pulses of several beams.
  static Index log_bytes(const PulsePlan& plan, Index beams) {
    return std::max<Index>(beams, kBundleBeams) * plan.chunk_samples();
  }

  Arena arena;
  FirstPassWorkspace first_pass;
  Index saved_bytes;  // for an ErasureLog
  Code* saved = arena.take<Code>(saved_bytes);
  std::uint32_t* shares = arena.take<std::uint32_t>(first_pass.plan.header.channels);
  SampleBox* masks = arena.take<SampleBox>(kBatch);
  AppliedErasure* erasures = arena.take<AppliedErasure>(kBatch);

  Index bytes = arena.bytes();
};

}  // namespace beamsift
