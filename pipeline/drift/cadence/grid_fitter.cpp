#include "pipeline/drift/cadence/grid_fitter.hpp"

#include <numeric>

#include "pipeline/drift/cadence/raw_noise.hpp"

namespace beamsift {

GridFitter::GridFitter(const Scan& scan, const DriftPlan& plan, Backend& backend,
                       KernelMakers<DriftKernels> kernels, ThreadPool& pool)
    : scan_(scan),
      plan_(plan),
      pool_(pool),
      queue_(backend.make_queue(work_bytes_ + store_bytes_ + std::ssize(staged_))),
      calibrator_(plan, store_.calibrator, kernels.own(*queue_)),
      canceller_(plan.field, store_.canceller, plan.clipping.sigmas, kernels.beams(*queue_)),
      engine_(plan, stretch_channels_, kernels.own(*queue_)) {}

std::vector<std::vector<GridFit>> GridFitter::measure(std::span<Source* const> beams, Range window,
                                                      std::span<const BandGrid> grids) {
  std::vector<Index> order(grids.size());
  std::iota(order.begin(), order.end(), 0);
  const auto channel = [&](Index grid) {
    return std::clamp<Index>(grids[grid].channel, 0, plan_.band().end - 1);
  };
  std::ranges::sort(order, {}, channel);
  // A shorter gap costs less to read through than the margins of two stretches would.
  const Index longest_gap = 2 * (plan_.layout.reach() + plan_.reach + plan_.margin);

  std::vector fits(beams.size(), std::vector<GridFit>(grids.size()));
  for (auto first = order.begin(); first != order.end();) {
    const auto last = std::adjacent_find(first, order.end(), [&](Index grid, Index next) {
      return channel(next) - channel(grid) > longest_gap ||
             channel(next) - channel(*first) >= stretch_channels_;
    });
    const auto end = last == order.end() ? last : last + 1;
    const Tile tile = tile_around({channel(*first), channel(*(end - 1)) + 1});
    const Stack stack = store_.stack(0, tile);
    for (Index beam = 0; beam < plan_.beams; ++beam) {
      const Index spectra = load(beams[beam], window, tile, stack.floats(beam));
      for (auto next = first; next != end && spectra == window.size(); ++next) {
        const auto& [anchor, grid, wants_noise] = grids[*next];
        if (!wants_noise) continue;
        fits[beam][*next].noise =
            noise_along(plan_.header, {static_cast<double>(anchor), grid.rates.centre},
                        {staged_.data(), tile.loaded.size() * sample_bytes(plan_.header.sample_type)},
                        spectra, plan_.header.reordered(tile.loaded));
      }
    }
    if (CancelReport report; plan_.field.cancels()) {
      canceller_.train(stack, report);
      canceller_.apply({0, plan_.beams}, report);
    }
    for (Index beam = 0; beam < plan_.beams; ++beam) {
      if (beams[beam] == nullptr) continue;
      engine_.attach(tile, stack.floats(beam));
      blank_logged(window);
      for (auto next = first; next != end; next += std::min(kFitBatch, end - next))
        fit(grids, {next, next + std::min(kFitBatch, end - next)}, fits[beam]);
    }
    first = end;
  }
  return fits;
}

// A tile whose core is any range of channels, with the usual margins.
Tile GridFitter::tile_around(Range channels) const {
  Tile tile(plan_, 1, channels.begin);
  const Tile last(plan_, 1, channels.end - 1);
  for (Range Tile::*part : {&Tile::core, &Tile::calibrated, &Tile::support, &Tile::loaded, &Tile::plane})
    tile.*part = (tile.*part).hull(last.*part);
  return tile;
}

// Reads and calibrates one beam into `plane`. The spectra that the beam lacks become missing samples.
// Returns how many it has. Their raw samples stay in `staged_`.
Index GridFitter::load(Source* beam, Range window, const Tile& tile, float* plane) {
  const Header& header = plan_.header;
  const Index pitch_bytes = tile.loaded.size() * sample_bytes(header.sample_type);
  const Range present = beam != nullptr ? window.within({0, beam->header().spectra}) : Range{};
  std::vector<Region> missing{{{present.size(), window.size()}, tile.loaded}};
  if (!present.empty()) {
    const Region wanted{present, header.reordered(tile.loaded)};
    for (const Gap& gap : beam->read(wanted, {staged_.data(), pitch_bytes}, pool_)) {
      missing.push_back({gap.region.spectra.shifted(-window.begin), header.reordered(gap.region.channels)});
      damage = gap.reason;
    }
  }
  std::byte* samples = queue_->memory() + work_bytes_ + store_bytes_;
  queue_->upload(samples, staged_.data(), window.size() * pitch_bytes);
  std::vector<const std::byte*> rows(window.size());
  for (Index row = 0; row < window.size(); ++row) rows[row] = samples + row * pitch_bytes;
  calibrator_.calibrate(tile, rows, missing, plane);
  return present.size();
}

void GridFitter::blank_logged(Range window) {
  const auto tones = scan_.windows.find(window.begin);
  if (tones == scan_.windows.end()) return;
  const auto origin = static_cast<double>(engine_.first_channel());
  const double half_plane = 0.5 * engine_.plane().width;
  const double channel_hz = scan_.header.channel_hz();
  std::vector<Blank> blanks;
  for (const LoggedTone& tone : tones_near(tones->second, scan_.hz_at(origin + half_plane),
                                           (half_plane + static_cast<double>(plan_.reach)) * channel_hz)) {
    // The blank is that of the search. For a bright tone it also covers the wings, which are not logged.
    const Track track = scan_.track_of(tone);
    const double half = blanked_half_width(track) + 0.5 + std::min(0.1 * std::sqrt(tone.snr), 3.0);
    const Range rows = (tone.impulse ? tone.on.within(window) : window).shifted(-window.begin);
    blanks.push_back(engine_.box_around(track, half, rows));
  }
  engine_.blank(blanks);
}

void GridFitter::fit(std::span<const BandGrid> grids, std::span<const Index> chosen,
                     std::vector<GridFit>& fits) {
  std::vector<TrialGrid> anchored;
  for (const Index grid : chosen) {
    anchored.emplace_back(grids[grid].grid).anchor =
        static_cast<int>(grids[grid].channel - engine_.first_channel());
  }
  std::vector<TrialSums> sums;
  const std::vector<Fit> best = engine_.best_trials(anchored, &sums);
  const std::size_t rows = plan_.tree.spectra;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const Trial trial = anchored[i].at(best[i].trial);
    fits[chosen[i]] = {
        {static_cast<double>(grids[chosen[i]].channel) + trial.middle, trial.rate, trial.width},
        steady_snr(std::span(sums).subspan(i * rows, rows)),
        std::min(best[i].valid_fraction, 1.0F),
        fits[chosen[i]].noise};
  }
}

}  // namespace beamsift
