#include "pipeline/drift/calibration/calibrator.hpp"

#include <utility>

namespace beamsift {

DriftCalibrator::Workspace::Workspace(const DriftPlan& plan, Index core_channels, Arena& arena) {
  const TileWidths widths(plan, core_channels);
  const Index spectra = plan.tree.spectra;
  rows = arena.take<const std::byte*>(spectra);
  blanks = arena.take<Blank>(kBlankBatch);
  const Index segment_count = plan.layout.max_segments(widths.loaded);
  const Index piece_count = plan.layout.max_pieces(widths.loaded);
  // A second fit may be divided, but only at edges that are wider apart than a signal.
  const Index refit_count = std::min(Flattening::kMostStretches * piece_count,
                                     3 * piece_count + widths.loaded / plan.flattening.widest_signal);
  const Index systems = 2 * spectra * refit_count;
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

  // At most four fits read one segment: two, and two more that the end of a coarse channel pushes inward.
  constexpr Index kMostReaders = 4;
  // The bins that go to the host at once, which is about 1 MB. It does not affect results.
  constexpr Index kBinBatch = 16384;
  const Index read_segments =
      std::min(piece_count * kSupportSegments, kMostReaders * segment_count) + refit_count;
  again = arrays;
  again.segments = arena.take<Segment>(read_segments);
  again.pieces = arena.take<Piece>(refit_count);
  again.noise = arena.take<SegmentNoise>(spectra * read_segments);
  again.fits = arena.take<Bandpass>(spectra * refit_count);
  again.gains = arena.take<float>(kMostReaders * widths.loaded);
  misfits = arena.take<float>(piece_count * kSupportSegments * kWindowQuarters);
  bin_capacity = std::min(kBinBatch, plan.flattening.bin_count(widths.loaded));
  bin_starts = arena.take<int>(bin_capacity);
  bins = arena.take<SteadyBin>(bin_capacity);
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
  const Index spike = plan_.coarse.dc_spike.value_or(0);
  const Range coarse = plan_.coarse.dc_spike ? tile.loaded.blocks(size) : Range{};
  for (Index i = coarse.begin; i < coarse.end; ++i) add({window, Range{spike, spike + 1}.shifted(i * size)});
  return blanks;
}

// Fits the bandpass of every piece of the cut, in those arrays. The plane is not changed.
Calibration DriftCalibrator::fit(Calibration arrays, const BandLayout::Cut& cut) {
  arrays.segment_count = static_cast<int>(cut.segments.size());
  arrays.piece_count = static_cast<int>(cut.pieces.size());
  queue_.write(arrays.segments, cut.segments);
  queue_.write(arrays.pieces, cut.pieces);
  kernels_->measure_segments(arrays);
  for (int step = 0; step < kBandpassSteps; ++step) {
    kernels_->fit_bandpass(arrays, step);
    queue_.solve(
        {arrays.matrices, arrays.corrections, work_.singular, kBandpassTerms, 2 * arrays.fit_count()});
  }
  kernels_->fit_bandpass(arrays, kBandpassSteps);
  return arrays;
}

std::vector<SteadyBin> DriftCalibrator::measure_steady(Plane plane, const std::vector<int>& starts) {
  std::vector<SteadyBin> bins(starts.size());
  SteadyBin* next = bins.data();
  in_batches(queue_, starts, work_.bin_starts, work_.bin_capacity, [&](Index count) {
    kernels_->measure_steady({plane, work_.bin_starts, plan_.flattening.bin_channels, count, work_.bins});
    queue_.download(std::exchange(next, next + count), work_.bins, count * Index{sizeof(SteadyBin)});
  });
  return bins;
}

// Finds the fits of `first` that have failed, and the gains that flatten the samples of each.
DriftCalibrator::Refits DriftCalibrator::plan_refits(const Calibration& first, const BandLayout::Cut& cut) {
  constexpr Index kMisfitsPerPiece = Index{kSupportSegments} * kWindowQuarters;
  const Flattening& flattening = plan_.flattening;
  kernels_->measure_misfits(first, work_.misfits);
  const std::vector<float> misfits = queue_.read(work_.misfits, misfit_count(first));
  const auto support = [&](const Piece& piece) {
    return std::span(cut.segments).subspan(piece.first_segment, piece.segments);
  };
  std::vector<int> failed;
  std::vector<int> starts;
  for (int i = 0; i < std::ssize(cut.pieces); ++i) {
    const Piece& piece = cut.pieces[i];
    if (!flattening.is_needed(std::span(misfits).subspan(i * kMisfitsPerPiece), support(piece))) continue;
    failed.push_back(i);
    for (Index bin = 0; bin < flattening.bin_count(piece.length); ++bin)
      starts.push_back(piece.begin + static_cast<int>(flattening.bin_start(bin, piece.length)));
  }
  const std::vector<SteadyBin> bins = measure_steady(first.plane, starts);

  Refits refits{.replaced = std::vector<bool>(cut.pieces.size())};
  std::span<const SteadyBin> rest = bins;
  for (const int i : failed) {
    const Piece& piece = cut.pieces[i];
    const Index count = flattening.bin_count(piece.length);
    const auto [gains, stretches] = flattening.shape_of(rest.first(count), piece.length);
    rest = rest.subspan(count);
    refits.replaced[i] = !stretches.empty();
    for (const Range stretch : stretches) {
      const Range columns = stretch.shifted(piece.begin);
      std::vector<Segment> segments;
      for (const Segment& segment : support(piece)) {
        const Range part = columns.within({segment.begin, segment.begin + segment.length});
        if (part.empty()) continue;
        segments.push_back({static_cast<int>(part.begin), static_cast<int>(part.size()),
                            segment.piece == i ? static_cast<int>(refits.cut.pieces.size()) : -1,
                            static_cast<int>(std::ssize(refits.gains) + part.begin - piece.begin)});
      }
      if (std::ranges::all_of(segments, [](const Segment& segment) { return segment.piece < 0; })) continue;
      refits.cut.pieces.push_back({static_cast<int>(refits.cut.segments.size()),
                                   static_cast<int>(segments.size()), static_cast<int>(columns.begin),
                                   static_cast<int>(columns.size())});
      refits.cut.segments.insert(refits.cut.segments.end(), segments.begin(), segments.end());
    }
    refits.gains.insert(refits.gains.end(), gains.begin(), gains.end());
  }
  return refits;
}

// Normalises only those of a calibration's segments.
void DriftCalibrator::normalise(Calibration fitted, const std::vector<Segment>& segments) {
  if (segments.empty()) return;
  fitted.segment_count = static_cast<int>(segments.size());
  queue_.write(fitted.segments, segments);
  kernels_->normalise(fitted);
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
  const auto on_tile = [&](Calibration arrays) {
    arrays.plane = plane;
    arrays.counted = tile.core.shifted(-tile.plane.begin);
    return arrays;
  };
  queue_.clear(work_.arrays.valid, 1);
  const Calibration first = fit(on_tile(work_.arrays), cut);
  Refits refits = plan_refits(first, cut);
  if (refits.gains.empty()) {
    kernels_->normalise(first);
  } else {
    queue_.write(work_.again.gains, refits.gains);
    const Calibration second = fit(on_tile(work_.again), refits.cut);
    std::vector<Segment> kept = cut.segments;
    std::erase_if(
        kept, [&](const Segment& segment) { return segment.piece >= 0 && refits.replaced[segment.piece]; });
    std::erase_if(refits.cut.segments, [](const Segment& segment) { return segment.piece < 0; });
    normalise(first, kept);
    normalise(second, refits.cut.segments);
  }
  Usable usable{static_cast<Index>(queue_.read(first.valid, 1).front()), {}};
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
