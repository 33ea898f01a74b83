#include "pipeline/drift/engine.hpp"

#include <bit>
#include <iterator>
#include <stdexcept>
#include <utility>

namespace beamsift {

DriftWorkspace::DriftWorkspace(const DriftPlan& plan, Index core_channels, std::byte* memory) {
  const TileWidths widths(plan, core_channels);
  const Index spectra = plan.tree.spectra;
  Arena arena(memory);

  blanks = arena.take<Blank>(kBlankBatch);
  pedestals = arena.take<Pedestal>(kBlankBatch);

  zones = arena.take<Zone>(widths.gathered / plan.zone);
  levels = arena.take<float>(2 * spectra * widths.gathered);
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

  // The widest strip is that of the first grid around a seed of the last level, at under 20 of that level's
  // columns. The least capacity lets the strips of many narrow grids share a batch.
  const Index widest_strip = 20 * (Index{1} << (plan.levels - 1)) + std::llround(plan.max_width) + 64;
  strip_capacity = std::max<Index>(spectra * ceil_div(widest_strip, kStripBlock), Index{1} << 16);
  fit.grids = arena.take<TrialGrid>(kGridBatch);
  fit.offsets = arena.take<Index>(kGridBatch);
  fit.origins = arena.take<int>(strip_capacity);
  fit.strip_index = arena.take<Index>(strip_capacity);
  fit.strips = arena.take<float>(strip_capacity * kStripBlock);
  fit.sums = arena.take<RunningSum>(strip_capacity * kStripBlock);
  fit.best = arena.take<std::uint64_t>(kGridBatch);
  fit.fits = arena.take<Fit>(kGridBatch);
  fit.row_sums = arena.take<TrialSums>(strip_capacity);

  tracks.offsets = fit.offsets;
  tracks.tracks = arena.take<BoxTrack>(kGridBatch);
  tracks.beams = arena.take<int>(plan.field.measures ? kTrackSumBatch : 0);
  tracks.sums = arena.take<TrialSums>(plan.field.measures ? kTrackSumBatch : 0);

  bytes = arena.bytes();
}

void DriftEngine::attach(const Tile& tile, float* samples) {
  first_channel_ = tile.plane.begin;
  plane_ = tile.plane_at(samples, plan_);
  zones_ = tile.searched.blocks(plan_.zone);
  wanted_.assign(zones_.size(), kWholeZone);
}

ZoneParts DriftEngine::wanted_parts(Index zone) const {
  return zones_.contains(zone) ? wanted_[zone - zones_.begin] : kWholeZone;
}

bool DriftEngine::may_seed(Index zone, Range channels) const {
  const int bits = std::countr_zero(static_cast<std::uint64_t>(plan_.zone));
  return (wanted_parts(zone) & parts_holding(channels, zone, bits)) != 0;
}

Blank DriftEngine::box_around(const Track& track, double half, Range rows) const {
  const double column = track.middle - static_cast<double>(first_channel_);
  return {static_cast<int>(std::ceil(column - half)), static_cast<int>(std::floor(column + half)) + 1,
          static_cast<int>(rows.begin), static_cast<int>(rows.end), static_cast<float>(track.rate)};
}

void DriftEngine::blank(std::span<const Blank> blanks) {
  in_batches(queue_, blanks, work_.blanks, DriftWorkspace::kBlankBatch,
             [&](Index count) { queue_.blank(plane_, work_.blanks, count); });
}

void DriftEngine::subtract(std::span<const Pedestal> pedestals) {
  in_batches(queue_, pedestals, work_.pedestals, DriftWorkspace::kBlankBatch,
             [&](Index count) { kernels_->subtract(plane_, work_.pedestals, count); });
}

// Packs the zones `gathered` side by side and downsamples them. Only those that are also in `searched` may
// seed.
DriftLevels DriftEngine::gather(const std::vector<Index>& gathered, std::span<const Index> searched) {
  const Range present = Range{0, plane_.width}.shifted(first_channel_).blocks(plan_.zone);
  std::vector<Zone> zones;
  zones.reserve(gathered.size());
  for (const Index zone : gathered) {
    zones.push_back({.source = present.contains(zone) ? static_cast<int>(zone - present.begin) : -1,
                     .searched = std::ranges::binary_search(searched, zone),
                     .wanted = wanted_parts(zone)});
  }
  queue_.write(work_.zones, zones);
  const int bits = std::countr_zero(static_cast<std::uint64_t>(plan_.zone));
  const DriftLevels levels{
      plane_, {work_.zones, static_cast<int>(zones.size()), bits}, plan_.levels, work_.levels};
  kernels_->gather(levels);
  return levels;
}

// Runs the Taylor tree of every level. All levels compete for one table of cells.
void DriftEngine::sum_levels(const DriftLevels& levels) {
  TreeStage common{.shape = plan_.tree,
                   .seed_snr = plan_.seed_snr,
                   .cells = work_.cells,
                   .cell_count = levels.zones.channels() / kCellChannels,
                   .zones = levels.zones,
                   .guard = kCellChannels * rival_cells(1 << plan_.levels)};
  queue_.clear(common.cells, common.cell_count);
  for (; common.level < plan_.levels; ++common.level) {
    const Range drifts = level_drifts(plan_.tree, common.level, plan_.max_rate);
    for (const TreeStage& stage : plan_stages(common, levels[common.level], drifts, work_.tree))
      kernels_->sum_tree(stage);
  }
}

DriftEngine::Seeding DriftEngine::find_seeds(std::span<const Index> zones) {
  // A searched zone brings along the neighbours that its tracks can run through.
  const Index margin = ceil_div(plan_.margin, plan_.zone);
  std::vector<Index> gathered;
  for (const Index zone : zones) {
    Index next = gathered.empty() ? zone - margin : std::max(zone - margin, gathered.back() + 1);
    for (; next <= zone + margin; ++next) gathered.push_back(next);
  }
  const DriftLevels levels = gather(gathered, zones);
  sum_levels(levels);

  const Index cell_count = levels.zones.channels() / kCellChannels;
  kernels_->keep_maxima(work_.cells, work_.maxima, levels.zones);
  const Index found =
      queue_.compact({work_.maxima, cell_count, work_.scan, work_.seeds, work_.seed_capacity});
  const Index kept = std::min(found, work_.seed_capacity);
  Seeding seeding{.dropped = found - kept};
  const std::vector<Zone> outcomes = queue_.read(work_.zones, levels.zones.count);
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (outcomes[i].searched) wanted_.at(gathered[i] - zones_.begin) = outcomes[i].seeded;
  }

  // A cell is placed among the gathered zones. Its track is turned back into channels of the band.
  for (const Survivor& survivor : queue_.read(work_.seeds, kept)) {
    const CellTrack cell = CellTrack::of(survivor.key);
    const Index column = survivor.index * kCellChannels + cell.channel;
    const Index zone = gathered[column / plan_.zone];
    const Index start = zone * plan_.zone + column % plan_.zone - plan_.tree.to_middle(cell);
    const int stride = 1 << cell.level;
    const double rate = static_cast<double>(plan_.tree.crossed(cell.drift) * stride) / (plan_.tree.size - 1);
    const double middle = static_cast<double>(start) + 0.5 * (cell.width() - 1) + rate * plane_.middle_row();
    seeding.seeds.push_back(
        {{middle, rate, static_cast<double>(cell.width())}, stride, CellTrack::snr_of(survivor.key)});
  }
  return seeding;
}

std::vector<Fit> DriftEngine::best_trials(std::span<const TrialGrid> grids,
                                          std::vector<TrialSums>* row_sums) {
  std::vector<Fit> fits;
  std::vector<TrialGrid> batch;
  Index blocks = 0;
  const auto flush = [&] {
    run_batch(batch, std::exchange(blocks, 0));
    std::ranges::copy(queue_.read(work_.fit.fits, std::ssize(batch)), std::back_inserter(fits));
    if (row_sums != nullptr)
      std::ranges::copy(queue_.read(work_.fit.row_sums, std::ssize(batch) * plane_.rows),
                        std::back_inserter(*row_sums));
    batch.clear();
  };
  for (TrialGrid grid : grids) {
    grid.strip_blocks = strip_blocks_for(grid);
    const Index needed = Index{grid.strip_blocks} * plane_.rows;
    if (needed > work_.strip_capacity) throw std::logic_error("a strip is larger than was planned");
    if (blocks + needed > work_.strip_capacity || std::ssize(batch) == DriftWorkspace::kGridBatch) flush();
    grid.strip_begin = blocks;
    blocks += needed;
    batch.push_back(grid);
  }
  if (!batch.empty()) flush();
  return fits;
}

// Cuts out the grids' strips, which have `strip_blocks` blocks in all, and measures every trial.
void DriftEngine::run_batch(const std::vector<TrialGrid>& grids, Index strip_blocks) {
  Refinement refinement = work_.fit;
  refinement.plane = plane_;
  refinement.grid_count = static_cast<int>(grids.size());
  std::vector<Index> sizes;
  for (const TrialGrid& grid : grids) refinement.trial_count += sizes.emplace_back(grid.size());
  queue_.write(refinement.grids, grids);
  queue_.write(refinement.offsets, sizes);
  queue_.exclusive_scan(refinement.offsets, refinement.grid_count);
  kernels_->index_strips(refinement);
  cut_strips(strip_blocks);
  kernels_->accumulate_strips(refinement);
  kernels_->run_trials(refinement);
}

// The rows of all regions pass through the strips' memory as whole blocks, one after another.
std::vector<Snippet> DriftEngine::read(std::span<const Region> regions) {
  const Range row_blocks{0, plane_.width / kStripBlock};
  const auto blocks_of = [&](const Region& region) {
    return region.channels.shifted(-first_channel_).blocks(kStripBlock);
  };
  std::vector<Index> index;
  for (const Region& region : regions) {
    const Range blocks = blocks_of(region);
    for (Index row = region.spectra.begin; row < region.spectra.end; ++row) {
      for (Index block = blocks.begin; block < blocks.end; ++block)
        index.push_back(row_blocks.contains(block) ? row * row_blocks.end + block : -1);
    }
  }
  std::vector<float> samples(index.size() * kStripBlock);
  float* next = samples.data();
  in_batches(queue_, index, work_.fit.strip_index, work_.strip_capacity, [&](Index count) {
    cut_strips(count);
    queue_.download(std::exchange(next, next + count * kStripBlock), work_.fit.strips,
                    count * kStripBlock * Index{sizeof(float)});
  });

  std::vector<Snippet> snippets;
  snippets.reserve(regions.size());
  next = samples.data();
  for (const Region& region : regions) {
    Snippet& snippet = snippets.emplace_back(Snippet{region.spectra.size(), region.channels.size()});
    const Range columns = blocks_of(region).scaled(kStripBlock);
    const Index skipped = region.channels.begin - first_channel_ - columns.begin;
    snippet.values.reserve(snippet.rows * snippet.columns);
    for (Index row = 0; row < snippet.rows; ++row, next += columns.size())
      snippet.values.insert(snippet.values.end(), next + skipped, next + skipped + snippet.columns);
  }
  return snippets;
}

// Fills the first blocks of the strips from the plane, as their index says.
void DriftEngine::cut_strips(Index blocks) {
  queue_.reorder({.source = plane_.data,
                  .target = work_.fit.strips,
                  .index = work_.fit.strip_index,
                  .block_bytes = kStripBlock * sizeof(float),
                  .blocks = blocks,
                  .grids = 1,
                  .fill = kMissingByte});
}

std::vector<TrialSums> DriftEngine::sum_tracks(const Stack& beams, std::span<const Wanted> wanted) {
  std::vector<BoxTrack> tracks;
  std::vector<Index> counts;
  std::vector<int> steps;
  for (const auto& [hit, own] : wanted) {
    const auto [middle, rate, width] = hit.track;
    tracks.push_back({static_cast<int>(std::llround(middle) - first_channel_),
                      {static_cast<float>(middle - std::round(middle)), static_cast<float>(rate),
                       static_cast<float>(width)},
                      static_cast<int>(hit.rows.begin),
                      static_cast<int>(hit.rows.end)});
    counts.push_back(std::ssize(own));
    steps.insert(steps.end(), own.begin(), own.end());
  }
  TrackSums job = work_.tracks;
  job.plane = {beams.floats(0), plane_.rows, plane_.width};
  job.beam_samples = beams.beam_samples;
  job.track_count = std::ssize(tracks);
  job.count = std::ssize(steps);
  queue_.write(job.tracks, tracks);
  queue_.write(job.offsets, counts);
  queue_.write(job.beams, steps);
  queue_.exclusive_scan(job.offsets, job.track_count);
  kernels_->sum_tracks(job);
  return queue_.read(job.sums, job.count);
}

}  // namespace beamsift
