#include "pipeline/pulse/workspace.hpp"

#include "pipeline/backend/arena.hpp"

namespace beamsift {

PulseWorkspace::PulseWorkspace(const PulsePlan& plan, Index beams, std::byte* memory) {
  const RowPlan& rows = plan.rows;
  Arena arena(memory);

  levels = arena.take<HistoryLevel>(plan.rungs());
  delays = arena.take<std::uint32_t>(plan.header.channels);
  channel_rings = arena.take<RowRing>(std::ssize(rows.channel_rings));
  for (const RowPlan::Stage& stage : rows.stored)
    stored_rows.push_back(arena.take<SumRow>(std::ssize(stage.rows)));
  searched_rows = arena.take<SumRow>(std::ssize(rows.searched.rows));
  terms = arena.take<Term>(std::ssize(rows.terms));

  const Index tables_end = arena.bytes();
  carried = arena.take<std::uint64_t>(0);
  const Index ring_samples = round_up(rows.ring_samples, kMaxTile);
  rings = {arena.take<std::int16_t>(beams * ring_samples), ring_samples, static_cast<int>(beams), plan.span,
           0};
  noise = arena.take<RowNoise>(beams * std::ssize(rows.trials));
  carried_words = (arena.bytes() - tables_end) / 8;

  history = {.samples = arena.take<std::int16_t>(beams * plan.history_samples),
             .beam_samples = plan.history_samples,
             .levels = levels,
             .level_count = plan.rungs(),
             .beams = static_cast<int>(beams),
             .channels = static_cast<int>(plan.header.channels),
             .span = plan.span,
             .end = 0,
             .spare = plan.spare};
  live = arena.take<int>(beams * kParts);
  cells = arena.take<std::uint64_t>(beams * rows.cells);
  scan = arena.take<Index>(beams * rows.cells + 1);
  survivors = arena.take<Survivor>(beams * rows.cells);

  requests = arena.take<SeriesRequest>(kBatch);
  offsets = arena.take<Index>(kBatch);
  series = arena.take<SeriesSample>(kChunkBatch * kSeriesChunk);
  erasures = arena.take<Erasure>(kBatch);

  bytes = arena.bytes();
}

}  // namespace beamsift
