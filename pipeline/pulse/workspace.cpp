#include "pipeline/pulse/workspace.hpp"

#include "pipeline/backend/arena.hpp"

namespace beamsift {

PulseWorkspace::PulseWorkspace(const PulsePlan& plan, Index beams, std::byte* memory) : cleaning{} {
  const RowPlan& rows = plan.rows;
  const Index channels = beams * plan.header.channels;
  const Index times = beams * plan.span;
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
  states = {arena.take<ChannelState>(channels), arena.take<ChannelState>(channels)};
  cleaning.modes = arena.take<CommonMode>(beams);
  cleaning.live = arena.take<int>(beams * kParts);
  carried_words = (arena.bytes() - tables_end) / 8;

  cleaning.history = {.samples = arena.take<std::int16_t>(beams * plan.history_samples),
                      .beam_samples = plan.history_samples,
                      .levels = levels,
                      .level_count = plan.rungs(),
                      .beams = static_cast<int>(beams),
                      .channels = static_cast<int>(plan.header.channels),
                      .span = plan.span,
                      .end = 0};
  spectra = arena.take<const std::byte*>(times);
  blanks = arena.take<Blank>(kBatch);
  cleaning.plane = {arena.take<float>(times * plan.header.channels), static_cast<int>(times),
                    cleaning.history.channels};
  cleaning.saturated = plan.header.saturated_value();
  cleaning.enabled = plan.settings.clean;
  // Half of the lowest DM that must never be removed: a short window sees less than the true lag.
  constexpr double kImpulseDm = 2.5;
  for (int quarter = 0; quarter < kQuarters; ++quarter) {
    cleaning.impulse_delays[quarter] = static_cast<float>(
        plan.dispersion.sweep_of(kImpulseDm) * plan.dispersion.mean_share(cleaning.quarter(quarter)));
  }
  cleaning.slices = arena.take<Slice>(channels * kSlices);
  cleaning.scales = {arena.take<float>(channels), arena.take<float>(channels), arena.take<float>(channels)};
  cleaning.uses = arena.take<ChannelUse>(channels);
  cleaning.quarters = arena.take<QuarterSums>(times);
  cleaning.means = arena.take<float>(times);
  cleaning.weights = arena.take<float>(times * kQuarters);
  cleaning.impulses = arena.take<std::uint8_t>(times);
  cleaning.tallies = arena.take<int>(times);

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
