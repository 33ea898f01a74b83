#pragma once

// The layout of a searching device queue's memory in the pulse search.

#include "pipeline/pulse/first_pass/first_pass.hpp"

namespace beamsift {

// By how many chunks the uses of one history may be out of step.
struct Leeway {
  Index lead = 0;  // the first pass may be so far ahead of the fits
  Index lag = 0;   // the fits may look back so far
};

// The arrays of one PulseEngine, which follows `beams` beams through an observation. All pointers are into
// the back end's memory. The members take their room from the arena in the order in which they are declared.
struct PulseWorkspace {
  // The most erasures or masks in one launch. More take more launches, with the same result. The size is a
  // judgement, not a measurement.
  static constexpr Index kBatch = 8192;

  // The plan must outlive the workspace. If `memory` is null, the workspace only counts `bytes`.
  // With a lag of 1, the fits look back before they erase in the next chunk, so they have nothing to undo.
  PulseWorkspace(const PulsePlan& plan, Index beams, Leeway leeway, std::byte* memory)
      : arena(memory),
        first_pass(plan, beams, leeway.lead + leeway.lag, arena),
        saved_bytes(leeway.lag > 1 ? log_bytes(plan, beams) : 0) {}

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
