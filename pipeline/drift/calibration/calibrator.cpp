#include "pipeline/drift/calibration/calibrator.hpp"

namespace beamsift {

DriftCalibrator::Workspace::Workspace(const DriftPlan& plan, Index core_channels, Arena& arena) {
  const TileWidths widths(plan, core_channels);
  const Index spectra = plan.tree.spectra;
  rows = arena.take<const std::byte*>(spectra);
  blanks = arena.take<Blank>(kBlankBatch);
  const Index segment_count = plan.layout.max_segments(widths.loaded);
  const Index piece_count = plan.layout.max_pieces(widths.loaded);
  const Index systems = 2 * spectra * piece_count;
  arrays.segments = arena.take<Segment>(segment_count);
  arrays.pieces = arena.take<Piece>(piece_count);
  arrays.noise = arena.take<SegmentNoise>(spectra * segment_count);
  arrays.fits = arena.take<Bandpass>(spectra * piece_count);
  arrays.matrices = arena.take<double>(systems * kBandpassTerms * kBandpassTerms);
  arrays.corrections = arena.take<double>(systems * kBandpassTerms);
  singular = arena.take<int>(systems);
  arrays.valid = arena.take<std::uint64_t>(1);
  arrays.longest_segment = plan.layout.longest_segment();
  arrays.clipping = plan.clipping;
}

// The samples to blank before the noise is measured.
std::vector<Blank> DriftCalibrator::unusable_samples(const Tile& tile,
                                                     std::span<const Region> missing) const {
  const Range window{0, plan_.tree.spectra};
  std::vector<Blank> blanks;
  const auto add = [&](Region region) {
    const Range columns = region.channels.within(tile.loaded).shifted(-tile.plane.begin);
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

DriftCalibrator::Usable DriftCalibrator::calibrate(const Tile& tile,
                                                   const std::vector<const std::byte*>& rows,
                                                   std::span<const Region> missing, float* samples) {
  const Plane plane = tile.plane_at(samples, plan_);
  queue_.write(work_.rows, rows);
  queue_.unpack({.rows = work_.rows,
                 .type = plan_.header.sample_type,
                 .reversed = plan_.header.descending(),
                 .first = static_cast<int>(tile.loaded.begin - tile.plane.begin),
                 .count = static_cast<int>(tile.loaded.size()),
                 .plane = plane,
                 .saturated = plan_.header.saturated_value()});
  const std::vector<Blank> unusable = unusable_samples(tile, missing);
  in_batches(queue_, unusable, work_.blanks, Workspace::kBlankBatch,
             [&](Index count) { queue_.blank(plane, work_.blanks, count); });

  const BandLayout::Cut cut = plan_.layout.cut(tile.calibrated, tile.plane.begin);
  Calibration calibration = work_.arrays;
  calibration.plane = plane;
  calibration.segment_count = static_cast<int>(cut.segments.size());
  calibration.piece_count = static_cast<int>(cut.pieces.size());
  calibration.counted = tile.core.shifted(-tile.plane.begin);
  queue_.write(calibration.segments, cut.segments);
  queue_.write(calibration.pieces, cut.pieces);
  queue_.clear(calibration.valid, 1);
  kernels_->measure_segments(calibration);
  for (int step = 0; step < kBandpassSteps; ++step) {
    kernels_->fit_bandpass(calibration, step);
    queue_.solve({calibration.matrices, calibration.corrections, work_.singular, kBandpassTerms,
                  2 * calibration.fit_count()});
  }
  kernels_->fit_bandpass(calibration, kBandpassSteps);
  kernels_->normalise(calibration);
  Usable usable{static_cast<Index>(queue_.read(calibration.valid, 1).front()), {}};
  const Index spikes = plan_.coarse.dc_spike ? tile.core.size() / plan_.coarse.size : 0;
  if (usable.samples < (tile.core.size() - spikes) * plan_.tree.spectra)
    usable.holes = find_holes(tile, cut.segments, unusable);
  return usable;
}

// Finds the segments of the core that had no valid sample although no `known` blank touches them, such as
// padding. Neighbours within one spectrum are joined.
std::vector<Region> DriftCalibrator::find_holes(const Tile& tile, const std::vector<Segment>& segments,
                                                const std::vector<Blank>& known) {
  const std::vector<SegmentNoise> noise =
      queue_.read(work_.arrays.noise, plan_.tree.spectra * std::ssize(segments));
  std::vector<Region> holes;
  for (Index i = 0; i < std::ssize(noise); ++i) {
    if (noise[i].count > 0) continue;
    const Index row = i / std::ssize(segments);
    const Segment& segment = segments[i % segments.size()];
    const Range columns{segment.begin, segment.begin + segment.length};
    const Range channels = columns.shifted(tile.plane.begin).within(tile.core);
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
