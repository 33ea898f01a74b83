#pragma once

// The layout of a searching device queue's memory in the pulse search.

#include <vector>

#include "pipeline/device/arena.hpp"
#include "pipeline/device/primitives.hpp"
#include "pipeline/pulse/first_pass/sum_layout.hpp"
#include "pipeline/pulse/plan.hpp"

namespace beamsift {

// The arrays of one PulseEngine, which follows `beams` beams through an observation. All pointers are into
// the back end's memory. The members take their room from the arena in the order in which they are declared.
struct PulseWorkspace {
  // The most erasures or series requests in one launch, and the most sections of series. More work takes more
  // launches, with the same result. Both sizes are judgements, not measurements.
  static constexpr Index kBatch = 8192;
  static constexpr Index kSectionBatch = 16384;

  // The plan must outlive the workspace. If `memory` is null, the workspace only counts `bytes`.
  PulseWorkspace(const PulsePlan& its_plan, Index beam_count, Rings rings, std::byte* memory)
      : plan(its_plan), layout(plan.sums, plan.chunk, rings), beams(beam_count), arena(memory) {
    for (const SumPlan::Stage& stage : plan.sums.stages)
      partials.push_back(arena.take<PartialSum>(std::ssize(stage.partials)));
    bytes = arena.bytes();
  }

  const PulsePlan& plan;
  SumLayout layout;
  Index beams;
  Arena arena;
  Index bytes = 0;

  // The state that passes from one chunk to the next. It comes first, so that clearing the first
  // `state_words` words of the memory starts an observation.
  std::int16_t* carried = arena.take<std::int16_t>(beams * layout.carried_samples);
  std::int16_t* edges = arena.take<std::int16_t>(2 * beams * std::ssize(layout.channel_places()));
  SumNoise* noise = arena.take<SumNoise>(beams * std::ssize(plan.sums.trials));
  Index state_words = arena.bytes() / 8;

  // Copies of the plan's tables.
  HistoryLevel* levels = arena.take<HistoryLevel>(plan.level_count());
  std::uint32_t* shares = arena.take<std::uint32_t>(plan.header.channels);
  SumPlace* channel_places = arena.take<SumPlace>(std::ssize(layout.channel_places()));
  std::vector<PartialSum*> partials;  // one table for each stage
  int* by_delay = arena.take<int>(std::ssize(plan.sums.by_delay));
  Term* terms = arena.take<Term>(std::ssize(plan.sums.terms));

  History history{.samples = arena.take<Code>(beams * plan.history_samples),
                  .beam_samples = plan.history_samples,
                  .levels = levels,
                  .level_count = plan.level_count(),
                  .beams = static_cast<int>(beams),
                  .channels = static_cast<int>(plan.header.channels),
                  .chunk = plan.chunk,
                  .end = 0,
                  .spare = plan.spare};
  int* live = arena.take<int>(beams * kEighths);  // a copy of CleanChunk::live

  // Scratch for the first pass, which takes `group_beams` beams at a time.
  Index group_beams = plan.group_of(beams, 2 * (layout.sum_samples + plan.chunk_samples()));
  std::int16_t* sums = arena.take<std::int16_t>(group_beams * layout.sum_samples);
  std::int16_t* coarser = arena.take<std::int16_t>(group_beams * plan.chunk_samples());
  std::uint64_t* cells = arena.take<std::uint64_t>(group_beams * plan.sums.cells);
  Index* scan = arena.take<Index>(group_beams * plan.sums.cells + 1);
  Survivor* survivors = arena.take<Survivor>(group_beams * plan.sums.cells);

  // Scratch for the fits.
  SeriesRequest* requests = arena.take<SeriesRequest>(kBatch);
  Index* offsets = arena.take<Index>(kBatch);
  SeriesSample* series = arena.take<SeriesSample>(kSectionBatch * kSeriesSection);
  Erasure* erasures = arena.take<Erasure>(kBatch);
};

}  // namespace beamsift
