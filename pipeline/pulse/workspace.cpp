#include "pipeline/pulse/workspace.hpp"

#include "pipeline/device/arena.hpp"

namespace beamsift {

PulseWorkspace::PulseWorkspace(const PulsePlan& plan, Index beams, std::byte* memory) {
  const RowPlan& tables = plan.rows;
  const Index span_samples = plan.header.channels * plan.span;
  Arena arena(memory);

  levels = arena.take<HistoryLevel>(plan.rungs());
  delays = arena.take<std::uint32_t>(plan.header.channels);
  channel_rows = arena.take<RowPlace>(std::ssize(tables.channel_rows));
  for (const RowPlan::Stage& stage : tables.stored)
    stored_rows.push_back(arena.take<SumRow>(std::ssize(stage.rows)));
  searched_rows = arena.take<SumRow>(std::ssize(tables.searched.rows));
  terms = arena.take<Term>(std::ssize(tables.terms));

  const Index tables_end = arena.bytes();
  carried = arena.take<std::uint64_t>(0);
  tails = arena.take<std::int16_t>(beams * tables.tail_samples);
  edges = arena.take<std::int16_t>(2 * beams * std::ssize(tables.channel_rows));
  noise = arena.take<RowNoise>(beams * std::ssize(tables.trials));
  carried_words = (arena.bytes() - tables_end) / 8;

  history = {.samples = arena.take<Code>(beams * plan.history_samples),
             .beam_samples = plan.history_samples,
             .levels = levels,
             .level_count = plan.rungs(),
             .beams = static_cast<int>(beams),
             .channels = static_cast<int>(plan.header.channels),
             .span = plan.span,
             .end = 0,
             .spare = plan.spare};
  live = arena.take<int>(beams * kParts);

  group_beams = plan.group_of(beams, 2 * (tables.row_samples + span_samples));
  rows = arena.take<std::int16_t>(group_beams * tables.row_samples);
  coarser = arena.take<std::int16_t>(group_beams * span_samples);
  cells = arena.take<std::uint64_t>(group_beams * tables.cells);
  scan = arena.take<Index>(group_beams * tables.cells + 1);
  survivors = arena.take<Survivor>(group_beams * tables.cells);

  requests = arena.take<SeriesRequest>(kBatch);
  offsets = arena.take<Index>(kBatch);
  series = arena.take<SeriesSample>(kChunkBatch * kSeriesChunk);
  erasures = arena.take<Erasure>(kBatch);

  bytes = arena.bytes();
}

}  // namespace beamsift
