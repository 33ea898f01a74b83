#include "pipeline/drift/workspace.hpp"

namespace beamsift {

Workspace::Workspace(const DriftPlan& plan, Index core_channels, std::byte* memory) {
  const TileWidths widths(plan, core_channels);
  const Index spectra = plan.tree.spectra;
  Arena arena(memory);

  blanks = arena.take<Blank>(kBlankBatch);
  pedestals = arena.take<Pedestal>(kBlankBatch);

  zones = arena.take<Zone>(widths.gathered / plan.zone);
  rungs = arena.take<float>(2 * spectra * widths.gathered);
  const Index stages = std::ssize(tree_radices(plan.tree.size));
  tree.floats = plan.tree.size * widths.gathered;
  tree.arrays = {arena.take<float>(stages > 1 ? tree.floats : 0),
                 arena.take<float>(stages > 2 ? tree.floats : 0)};
  const Index cell_count = widths.gathered / kCellChannels;
  cells = arena.take<std::uint64_t>(cell_count);
  maxima = arena.take<std::uint64_t>(cell_count);
  scan = arena.take<Index>(cell_count + 1);
  seed_capacity = std::min(plan.settings.max_seeds, cell_count);
  seeds = arena.take<Survivor>(seed_capacity);

  // The first grid around a seed of the top rung is the widest, at under 20 of that rung's columns.
  const Index widest_strip = 20 * (Index{1} << (plan.rungs - 1)) + std::llround(plan.max_width) + 64;
  strip_capacity = std::max<Index>(spectra * ceil_div(widest_strip, kStripBlock), Index{1} << 16);
  grids = arena.take<TrialGrid>(kGridBatch);
  offsets = arena.take<Index>(kGridBatch);
  origins = arena.take<int>(strip_capacity);
  strip_index = arena.take<Index>(strip_capacity);
  strips = arena.take<float>(strip_capacity * kStripBlock);
  sums = arena.take<RunningSum>(strip_capacity * kStripBlock);
  best = arena.take<std::uint64_t>(kGridBatch);
  fits = arena.take<Fit>(kGridBatch);
  row_sums = arena.take<TrialSums>(strip_capacity);

  tracks = arena.take<BoxTrack>(kGridBatch);
  track_beams = arena.take<int>(plan.field.measures ? kTrackSumBatch : 0);
  track_sums = arena.take<TrialSums>(plan.field.measures ? kTrackSumBatch : 0);

  bytes = arena.bytes();
}

}  // namespace beamsift
