#include "pipeline/drift/engine.hpp"

namespace beamsift {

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

}  // namespace beamsift
