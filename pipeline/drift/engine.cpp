#include "pipeline/drift/engine.hpp"

#include <iterator>
#include <stdexcept>
#include <utility>

namespace beamsift {
namespace {

template <class Item, class Apply>
void in_batches(Lane& lane, std::span<const Item> items, Item* room, const Apply& apply) {
  for (Index first = 0; first < std::ssize(items); first += Workspace::kBlankBatch) {
    const Index count = std::min(Workspace::kBlankBatch, std::ssize(items) - first);
    lane.upload(room, &items[first], count * Index{sizeof(Item)});
    apply(count);
  }
}

}  // namespace

DriftEngine::DriftEngine(const DriftPlan& plan, Index core_channels, Lane& lane)
    : plan_(plan), lane_(lane), work_(plan, core_channels, lane.memory()) {}

std::vector<Blank> DriftEngine::unusable_samples(const Tile& tile, std::span<const Region> missing) const {
  const Range window{0, plane_.rows};
  std::vector<Blank> blanks;
  const auto add = [&](Region region) {
    const Range columns = region.channels.within(tile.loaded).shifted(-first_channel_);
    const Range rows = region.spectra.within(window);
    if (columns.empty() || rows.empty()) return;
    blanks.push_back({static_cast<int>(columns.begin), static_cast<int>(columns.end),
                      static_cast<int>(rows.begin), static_cast<int>(rows.end), 0});
  };
  add({window, {tile.loaded.begin, tile.support.begin}});
  add({window, {tile.support.end, tile.loaded.end}});
  for (const Region& region : missing) add(region);
  for (const Range& channels : plan_.masked) add({window, channels});

  const Index size = plan_.coarse.size;
  const Index spike = plan_.header.descending() ? size - 1 - size / 2 : size / 2;
  const Range coarse = plan_.coarse.dc_spike ? tile.loaded.blocks(size) : Range{};
  for (Index i = coarse.begin; i < coarse.end; ++i) add({window, Range{spike, spike + 1}.shifted(i * size)});
  return blanks;
}

DriftEngine::Usable DriftEngine::calibrate(const Tile& tile, const std::vector<const std::byte*>& rows,
                                           std::span<const Region> missing) {
  first_channel_ = tile.plane.begin;
  plane_ = {work_.plane, plan_.tree.spectra, static_cast<int>(tile.plane.size())};
  lane_.write(work_.rows, rows);
  lane_.unpack({.rows = work_.rows,
                .type = plan_.header.sample_type,
                .reversed = plan_.header.descending(),
                .first = static_cast<int>(tile.loaded.begin - first_channel_),
                .count = static_cast<int>(tile.loaded.size()),
                .plane = plane_,
                .saturated = plan_.header.saturated_value()});
  const std::vector<Blank> unusable = unusable_samples(tile, missing);
  blank(unusable);

  const BandLayout::Cut cut = plan_.layout.cut(tile.calibrated, first_channel_);
  lane_.write(work_.segments, cut.segments);
  lane_.write(work_.pieces, cut.pieces);
  lane_.clear(work_.valid, 1);
  const Calibration calibration{.plane = plane_,
                                .segments = work_.segments,
                                .segment_count = static_cast<int>(cut.segments.size()),
                                .longest_segment = plan_.layout.longest_segment(),
                                .pieces = work_.pieces,
                                .piece_count = static_cast<int>(cut.pieces.size()),
                                .clipping = plan_.clipping,
                                .noise = work_.noise,
                                .fits = work_.bandpasses,
                                .matrices = work_.matrices,
                                .corrections = work_.corrections,
                                .counted = tile.core.shifted(-first_channel_),
                                .valid = work_.valid};
  lane_.measure_segments(calibration);
  for (int step = 0; step < kBandpassSteps; ++step) {
    lane_.fit_bandpass(calibration, step);
    lane_.solve(
        {work_.matrices, work_.corrections, work_.singular, kBandpassTerms, 2 * calibration.fit_count()});
  }
  lane_.fit_bandpass(calibration, kBandpassSteps);
  lane_.normalise(calibration);
  Usable usable{static_cast<Index>(lane_.read(work_.valid, 1).front()), {}};
  const Index spikes = plan_.coarse.dc_spike ? tile.core.size() / plan_.coarse.size : 0;
  if (usable.samples < (tile.core.size() - spikes) * plane_.rows)
    usable.holes = find_holes(tile, cut.segments, unusable);
  return usable;
}

std::vector<Region> DriftEngine::find_holes(const Tile& tile, const std::vector<Segment>& segments,
                                            const std::vector<Blank>& known) {
  const std::vector<SegmentNoise> noise = lane_.read(work_.noise, plane_.rows * std::ssize(segments));
  std::vector<Region> holes;
  for (Index i = 0; i < std::ssize(noise); ++i) {
    if (noise[i].count > 0) continue;
    const Index row = i / std::ssize(segments);
    const Segment& segment = segments[i % segments.size()];
    const Range columns{segment.begin, segment.begin + segment.length};
    const Range channels = columns.shifted(first_channel_).within(tile.core);
    // A blank of one channel is a DC spike, which explains no hole.
    const auto explains = [&](const Blank& blank) {
      return blank.end - blank.begin > 1 && Range{blank.first_row, blank.end_row}.contains(row) &&
             columns.overlaps({blank.begin, blank.end});
    };
    if (channels.empty() || std::ranges::any_of(known, explains)) continue;
    if (!holes.empty() && holes.back().spectra.begin == row && holes.back().channels.end == channels.begin) {
      holes.back().channels.end = channels.end;
    } else {
      holes.push_back({{row, row + 1}, channels});
    }
  }
  return holes;
}

void DriftEngine::blank(std::span<const Blank> blanks) {
  in_batches(lane_, blanks, work_.blanks, [&](Index count) { lane_.blank(plane_, work_.blanks, count); });
}

void DriftEngine::level(std::span<const Pedestal> pedestals) {
  in_batches(lane_, pedestals, work_.pedestals,
             [&](Index count) { lane_.level(plane_, work_.pedestals, count); });
}

// Packs the zones side by side, so that the ladder costs only as much as is searched.
Plane DriftEngine::gather(const std::vector<Index>& zones) {
  const Range present = Range{0, plane_.width}.shifted(first_channel_).blocks(plan_.zone);
  std::vector<Index> index;
  index.reserve(zones.size());
  for (const Index zone : zones) index.push_back(present.contains(zone) ? zone - present.begin : -1);
  lane_.write(work_.zone_index, index);
  const Plane gathered{work_.rungs[0], plane_.rows, static_cast<int>(std::ssize(zones) * plan_.zone)};
  lane_.reorder({.source = plane_.data,
                 .target = gathered.data,
                 .index = work_.zone_index,
                 .block_bytes = plan_.zone * Index{sizeof(float)},
                 .blocks = std::ssize(zones),
                 .grids = plane_.rows,
                 .source_grid_bytes = plane_.width * Index{sizeof(float)},
                 .index_grid_stride = 0,
                 .fill = 0});
  lane_.zero_missing(gathered);
  return gathered;
}

void DriftEngine::climb_ladder(Plane rung) {
  TreeStage common{};
  common.shape = plan_.tree;
  common.seed_snr = plan_.seed_snr;
  common.cells = work_.cells;
  common.cell_count = rung.width / kCellChannels;
  lane_.clear(common.cells, common.cell_count);
  for (; common.rung < plan_.rungs; ++common.rung) {
    if (common.rung > 0) {
      const Plane half{work_.rungs[common.rung % 2], rung.rows, rung.width / 2};
      lane_.halve(rung, half);
      rung = half;
    }
    const Range drifts = rung_drifts(plan_.tree, common.rung, plan_.max_rate);
    for (const TreeStage& stage : plan_stages(common, rung, drifts, work_.tree)) lane_.sum_tree(stage);
  }
}

std::vector<Seed> DriftEngine::find_seeds(std::span<const Index> zones, Index& dropped) {
  const Index margin = ceil_div(plan_.margin, plan_.zone);
  std::vector<Index> gathered;
  for (const Index zone : zones) {
    Index next = gathered.empty() ? zone - margin : std::max(zone - margin, gathered.back() + 1);
    for (; next <= zone + margin; ++next) gathered.push_back(next);
  }
  const Plane plane = gather(gathered);
  climb_ladder(plane);

  const Index cell_count = plane.width / kCellChannels;
  lane_.keep_maxima(work_.cells, work_.maxima, cell_count);
  const Index found = lane_.compact({work_.maxima, cell_count, work_.scan, work_.seeds, work_.seed_capacity});
  const Index kept = std::min(found, work_.seed_capacity);
  dropped += found - kept;

  std::vector<Seed> seeds;
  for (const Survivor& survivor : lane_.read(work_.seeds, kept)) {
    const CellTrack cell = CellTrack::of(survivor.key);
    const Index column = survivor.index * kCellChannels + cell.channel;
    const Index zone = gathered[column / plan_.zone];
    // Tracks in the margins may run on into a zone from elsewhere in the band.
    if (!std::ranges::binary_search(zones, zone)) continue;
    const Index start = zone * plan_.zone + column % plan_.zone - plan_.tree.to_middle(cell);
    const int stride = 1 << cell.rung;
    const double rate = static_cast<double>(plan_.tree.crossed(cell.drift) * stride) / (plan_.tree.size - 1);
    const double middle = static_cast<double>(start) + 0.5 * (cell.width() - 1) + rate * plane_.middle_row();
    seeds.push_back(
        {{middle, rate, static_cast<double>(cell.width())}, stride, CellTrack::snr_of(survivor.key)});
  }
  return seeds;
}

std::vector<Fit> DriftEngine::best_trials(std::span<const TrialGrid> grids,
                                          std::vector<TrialSums>* row_sums) {
  std::vector<Fit> fits;
  std::vector<TrialGrid> batch;
  Index blocks = 0;
  const auto flush = [&] {
    run_batch(batch, std::exchange(blocks, 0));
    std::ranges::copy(lane_.read(work_.fits, std::ssize(batch)), std::back_inserter(fits));
    if (row_sums != nullptr)
      std::ranges::copy(lane_.read(work_.row_sums, std::ssize(batch) * plane_.rows),
                        std::back_inserter(*row_sums));
    batch.clear();
  };
  for (TrialGrid grid : grids) {
    grid.strip_blocks = strip_blocks_for(grid);
    const Index needed = Index{grid.strip_blocks} * plane_.rows;
    if (needed > work_.strip_capacity) throw std::logic_error("a strip is larger than was planned");
    if (blocks + needed > work_.strip_capacity || std::ssize(batch) == Workspace::kGridBatch) flush();
    grid.strip_begin = blocks;
    blocks += needed;
    batch.push_back(grid);
  }
  if (!batch.empty()) flush();
  return fits;
}

void DriftEngine::run_batch(const std::vector<TrialGrid>& grids, Index strip_blocks) {
  std::vector<Index> sizes;
  Index trials = 0;
  for (const TrialGrid& grid : grids) trials += sizes.emplace_back(grid.size());
  const Refinement refinement{.plane = plane_,
                              .grids = work_.grids,
                              .grid_count = static_cast<int>(grids.size()),
                              .offsets = work_.offsets,
                              .trial_count = trials,
                              .origins = work_.origins,
                              .strip_index = work_.strip_index,
                              .strips = work_.strips,
                              .sums = work_.sums,
                              .best = work_.best,
                              .fits = work_.fits,
                              .row_sums = work_.row_sums};
  lane_.write(work_.grids, grids);
  lane_.write(work_.offsets, sizes);
  lane_.exclusive_scan(work_.offsets, refinement.grid_count);
  lane_.clear(work_.best, refinement.grid_count);
  lane_.index_strips(refinement);
  lane_.reorder({.source = plane_.data,
                 .target = work_.strips,
                 .index = work_.strip_index,
                 .block_bytes = kStripBlock * sizeof(float),
                 .blocks = strip_blocks,
                 .grids = 1,
                 .source_grid_bytes = 0,
                 .index_grid_stride = 0,
                 .fill = kMissingByte});
  lane_.accumulate_strips(refinement);
  lane_.run_trials(refinement);
}

}  // namespace beamsift
