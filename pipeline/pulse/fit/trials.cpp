#include "pipeline/pulse/fit/trials.hpp"

#include <bit>
#include <limits>
#include <numeric>

#include "pipeline/pulse/fit/best_box.hpp"

namespace beamsift {
namespace {

// A fit chooses its sub-band among this many groups of channels, and among finer ones around a narrow band.
constexpr Index kBandGroups = 32;
constexpr Index kOwnBandGroups = 8;

// An island is an eighth of the band in which a pulse is bright. Scintillation leaves such islands all along
// a burst's track. Chance lines up two blips of interference, but seldom this many.
constexpr int kSureIslands = 4;

// A bit for the eighth of the band that a piece is in, if the piece is bright.
unsigned island_of(const PulseSpectrum& spectrum, Index piece) {
  constexpr double kBrightSigmas = 5.5;
  return spectrum.boxes[piece].snr() > kBrightSigmas
             ? 1U << (spectrum.edges[piece] * kEighths / spectrum.edges.back())
             : 0;
}

// Whether the spectrum has that many islands. A fit then keeps them in its band, since one alone would not
// fix the DM. They do not count if one holds nearly all the S/N squared, as interference that crosses a burst
// may.
bool scintillates(const PulseSpectrum& spectrum) {
  constexpr double kNearlyAll = 0.9;
  std::array<double, kEighths> powers{};
  unsigned islands = 0;
  for (Index piece = 0; piece < std::ssize(spectrum.boxes); ++piece) {
    const unsigned island = island_of(spectrum, piece);
    if (island != 0) powers[std::countr_zero(island)] += spectrum.boxes[piece].power();
    islands |= island;
  }
  return std::popcount(islands) >= kSureIslands &&
         std::ranges::max(powers) < kNearlyAll * std::reduce(powers.begin(), powers.end());
}

// Adds the edges that cut `channels` into equal pieces, as far as they lie in `band`.
void add_edges(std::vector<Index>& edges, Range channels, Index pieces, Range band) {
  for (Index i = 0; i <= pieces; ++i)
    edges.push_back(std::clamp(channels.begin + channels.size() * i / pieces, band.begin, band.end));
}

// A waterfall's pieces and flanks together.
std::vector<LitPiece*> all_pieces(Waterfall& waterfall) {
  std::vector<LitPiece*> all;
  for (auto* pieces : {&waterfall.pieces, &waterfall.flanks[0], &waterfall.flanks[1]}) {
    for (LitPiece& piece : *pieces) all.push_back(&piece);
  }
  return all;
}

}  // namespace

int PulseTrials::choose_level(const PulseTrack& track, double samples, double before) const {
  // The track's age and the history's reach are both linear in a channel's share. So it is enough to look at
  // the lowest channel, and at the highest in which the track lies within the data.
  const double lowest = plan_.dispersion.share(track.channels.begin);
  const double entry = track.delay > 0 ? (before - track.time) / track.delay : 0;
  const double highest = std::clamp(entry, plan_.dispersion.share(track.channels.end - 1), lowest);
  const auto holds = [&](int level, double share) {
    const double oldest = std::max(0.0, track.time_at(share) - before);
    return static_cast<double>(engine_.stored()) - oldest <= plan_.history.reach(level, share);
  };
  // A compact history first loses the lowest channels of a pulse that has waited. To lose a quarter of the
  // channels costs less than a level with under two samples across the pulse.
  const double nearly_lowest = plan_.dispersion.share(track.channels.begin + track.channels.size() / 4);
  const auto will_do = [&](int level) {
    const bool next_blurs = 2 * unit_of(level + 1) > track.width;
    return samples * unit_of(level + 1) > track.width && holds(level, highest) &&
           holds(level, next_blurs ? std::max(nearly_lowest, highest) : lowest);
  };
  int level = 0;
  while (level + 1 < plan_.level_count() && !will_do(level)) ++level;
  return level;
}

void PulseTrials::ask_for_noise(const Pulse& pulse, SeriesBatch& batch) const {
  const PulseTrack& track = pulse.track;
  const int level = choose_level(track, 2, std::min(kNoiseSamples / 8.0, 32 * track.width) * track.width);
  // As much as there is with the whole sub-band in it, with the pulse as near its middle as may be.
  const Index earliest = -samples_in(track.delay * plan_.dispersion.share(track.channels.end - 1), level);
  const Index end = engine_.received() >> level;
  const Index latest = end - samples_in(track.delay * plan_.dispersion.share(track.channels.begin), level);
  const Index centre = samples_in(track.time, level);
  const Index wanted =
      std::min(centre + kNoiseSamples / 2, std::max(latest, centre + 16 * width_in(track.width, level)));
  const Index first = std::max(wanted - kNoiseSamples, std::min(earliest, centre));
  batch.add(pulse, level, track.channels, track.delay, {first, first + kNoiseSamples});
}

void PulseTrials::measure_noise(Fits fits) {
  SeriesBatch batch;
  for (const PulseFit* fit : fits) {
    ask_for_noise(fit->pulse, batch);
    batch.end_part();
  }
  batch.run(engine_, [&](Index i, SeriesReader answers) {
    fits[i]->noise = LocalNoise::read(fits[i]->pulse.track, answers);
  });
}

void PulseTrials::fit_shapes(Fits fits, std::span<const ShapeGrid> grids, Noise noise) {
  SeriesBatch batch;
  std::vector<int> counts(fits.size());
  for (std::size_t i = 0; i < fits.size(); ++i) {
    const PulseTrack& track = fits[i]->pulse.track;
    if (noise == Noise::measured) ask_for_noise(fits[i]->pulse, batch);
    const ShapeGrid& grid = grids[i];
    const double reach = track.width * (grid.time_reach + grid.width_ratio / 2);
    const int level = choose_level(track, grid.samples, reach + 2 * track.width);
    // Trials turn about the middle of the band, so that the best time is much the same for all.
    const double pivot = plan_.dispersion.mean_share(track.channels);
    const double step =
        grid.dm_step * std::max(track.width, unit_of(level)) / plan_.dispersion.share_across(track.channels);
    for (int trial = -grid.dm_steps; trial <= grid.dm_steps; ++trial) {
      const double wanted = track.delay + trial * step;
      if (wanted <= -step || wanted >= plan_.max_fit_delay + step) continue;
      const double delay = std::clamp(wanted, 0.0, plan_.max_fit_delay);
      const Index centre = samples_in(track.time_at(pivot) - delay * pivot, level);
      batch.add(fits[i]->pulse, level, track.channels, delay,
                Range{centre, centre}.widened(samples_in(reach, level) + 1));
      ++counts[i];
    }
    batch.end_part();
  }
  batch.run(engine_, [&](Index i, SeriesReader answers) {
    Pulse& pulse = fits[i]->pulse;
    if (noise == Noise::measured) fits[i]->noise = LocalNoise::read(pulse.track, answers);
    const ShapeGrid& grid = grids[i];
    const PulseTrack before = pulse.track;
    const int level = answers.upcoming().level;
    const Index widest =
        std::min(width_in(before.width * grid.width_ratio, level) + 1, width_in(plan_.max_width, level));
    const Range widths{std::min(width_in(before.width / grid.width_ratio, level), widest), widest + 1};
    move_to_best_box(answers, counts[i], widths, fits[i]->noise, pulse);
    const PulseTrack& after = pulse.track;
    const double pivot = plan_.dispersion.mean_share(after.channels);
    const double turned =
        std::abs(after.delay - before.delay) * plan_.dispersion.share_across(after.channels);
    fits[i]->at_edge =
        turned > (grid.dm_steps - 0.5) * grid.dm_step * before.width + unit_of(level) / 256 ||
        std::abs(after.time_at(pivot) - before.time_at(pivot)) > grid.time_reach * before.width ||
        std::abs(std::log(after.width / before.width)) > 0.8 * std::log(grid.width_ratio);
  });
}

void PulseTrials::fit_undispersed(Fits fits) {
  constexpr double kFarthest = 256;
  std::vector<ShapeGrid> grids;
  for (PulseFit* fit : fits) {
    PulseTrack& track = fit->pulse.track;
    const double across = track.delay * plan_.dispersion.share_across(track.channels);
    grids.push_back({6, 1, 0, 2, 1 + std::min(across / track.width, kFarthest)});
    track = {track.time_at(plan_.dispersion.mean_share(track.channels)), 0, track.width, track.channels};
  }
  fit_shapes(fits, grids, Noise::kept);
}

std::vector<PulseSpectrum> PulseTrials::spectra(Fits fits, Index pieces, Index own_pieces) {
  SeriesBatch batch;
  std::vector<PulseSpectrum> all;
  for (const PulseFit* fit : fits) {
    PulseTrack track = fit->pulse.track;
    std::vector<Index>& edges = all.emplace_back().edges;
    add_edges(edges, plan_.band(), pieces, plan_.band());
    if (const Index own = track.channels.size(); own * pieces < own_pieces * plan_.header.channels)
      add_edges(edges, track.channels.widened(own), 3 * own_pieces, plan_.band());
    if (own_pieces > 0) add_edges(edges, track.channels, 1, plan_.band());
    std::ranges::sort(edges);
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
    track.channels = plan_.band();
    const int level = choose_level(track, 6, track.width);
    for (std::size_t i = 1; i < edges.size(); ++i) batch.add_box(fit->pulse, level, {edges[i - 1], edges[i]});
    batch.end_part();
  }
  batch.run(engine_, [&](Index i, SeriesReader answers) {
    const double baseline = fits[i]->noise.baseline_on(answers.upcoming().level);
    all[i].boxes.resize(all[i].edges.size() - 1);
    for (Series::Box& box : all[i].boxes) {
      for (const SeriesSample& sample : answers.next()) box = box + Series::Box::of(sample);
      box.sum -= baseline * box.count;
    }
  });
  return all;
}

std::vector<PulseProfile> PulseTrials::profiles(Fits fits, double samples, Bounds widths) {
  SeriesBatch batch;
  for (const PulseFit* fit : fits) {
    const PulseTrack& track = fit->pulse.track;
    const int level = choose_level(track, samples, 2 * track.width);
    const Range times{samples_in(track.time + widths.low * track.width, level),
                      samples_in(track.time + widths.high * track.width, level)};
    batch.add(fit->pulse, level, track.channels, track.delay, times.widened(1));
    batch.end_part();
  }
  std::vector<PulseProfile> all(fits.size(), {Series()});
  batch.run(engine_, [&](Index i, SeriesReader answers) {
    const PulseFit* fit = fits[i];
    const PulseTrack& track = fit->pulse.track;
    const SeriesRequest request = answers.upcoming();
    const Index start = samples_in(track.time - track.width / 2, request.level) - request.first;
    all[i] = {Series(answers.next()),           fit->noise.baseline_on(request.level),
              fit->noise.variance(track.width), static_cast<double>(request.first),
              unit_of(request.level),           {start, start + width_in(track.width, request.level)}};
  });
  return all;
}

void PulseTrials::fill_waterfalls(Fits fits, std::span<Waterfall> waterfalls, double widths) {
  SeriesBatch batch;
  for (std::size_t i = 0; i < fits.size(); ++i) {
    PulseTrack track = fits[i]->pulse.track;
    Waterfall& waterfall = waterfalls[i];
    track.channels = waterfall.pieces.front().channels.hull(waterfall.pieces.back().channels);
    const int level = waterfall.level = choose_level(track, 4, 2 * track.width);
    const Index centre = samples_in(track.time, level);
    const Range times = Range{centre, centre}.widened(samples_in(widths * track.width, level) + 4);
    waterfall.first = static_cast<double>(times.begin);
    for (const LitPiece* piece : all_pieces(waterfall))
      batch.add(fits[i]->pulse, level, piece->channels, track.delay, times);
    batch.end_part();
  }
  batch.run(engine_, [&](Index i, SeriesReader answers) {
    const double baseline = fits[i]->noise.baseline_on(waterfalls[i].level);
    const double variance = fits[i]->noise.variance(fits[i]->pulse.track.width);
    for (LitPiece* piece : all_pieces(waterfalls[i])) {
      const double delay = std::ldexp(static_cast<double>(answers.upcoming().delay), -kDelayBits);
      for (Index channel = piece->channels.begin; channel < piece->channels.end; ++channel)
        piece->lag += std::floor(delay * plan_.dispersion.share(channel) + 0.5);
      piece->lag /= static_cast<double>(piece->channels.size());
      for (const SeriesSample& sample : answers.next()) {
        const auto [sum, count] = Series::Box::of(sample);
        piece->samples.push_back({(sum - baseline * count) / variance, count / variance});
      }
    }
  });
}

void PulseTrials::sum_tracks(Fits fits) {
  SeriesBatch batch;
  for (const PulseFit* fit : fits) {
    const PulseTrack& track = fit->pulse.track;
    batch.add_box(fit->pulse, choose_level(track, 12, track.width), track.channels);
  }
  // These take too little time to share out.
  batch.end_part();
  batch.run(engine_, [&](Index, SeriesReader answers) {
    for (PulseFit* fit : fits) {
      const SeriesRequest request = answers.upcoming();
      Series::Box box;
      for (const SeriesSample& sample : answers.next()) box = box + Series::Box::of(sample);
      Pulse& pulse = fit->pulse;
      box.sum -= fit->noise.baseline_on(request.level) * box.count;
      pulse.snr = box.snr() / std::sqrt(fit->noise.variance(pulse.track.width));
      pulse.valid_fraction = box.count / static_cast<double>(request.length * pulse.track.channels.size());
    }
  });
}

void PulseTrials::fit_band(Fits fits) {
  // Another band must gain this much merit, or the fit would take many steps to trim a few channels.
  constexpr double kWorthMoving = 0.5;
  const std::vector<PulseSpectrum> all =
      spectra(fits, std::min(kBandGroups, plan_.header.channels / 2), kOwnBandGroups);
  for_each(fits, [&](Index i) {
    const PulseSpectrum& spectrum = all[i];
    Pulse& pulse = fits[i]->pulse;
    const Index groups = std::ssize(spectrum.boxes);
    const double variance = fits[i]->noise.variance(pulse.track.width);
    const int fewest_islands = scintillates(spectrum) ? kSureIslands : 0;
    const Range before = pulse.track.channels;
    Pulse trial = pulse;
    double best = -std::numeric_limits<double>::infinity();
    for (Index first = 0; first < groups; ++first) {
      Series::Box box;
      unsigned islands = 0;
      for (Index end = first + 1; end <= groups; ++end) {
        box = box + spectrum.boxes[end - 1];
        islands |= fewest_islands > 0 ? island_of(spectrum, end - 1) : 0;
        // Most bands lose by more than 1 in merit, which is seen without a division.
        const double needed = best - 1 + (end - first < groups ? kChanceGain : 0);
        if (box.sum * std::abs(box.sum) < needed * variance * box.count && needed > 0) continue;
        trial.snr = std::sqrt(box.power() / variance);
        trial.track.channels = spectrum.channels({first, end});
        // Of equal bands the widest wins, so that groups with no data count against the valid fraction.
        const double figure = merit(plan_, trial) + (trial.track.channels == before ? kWorthMoving : 0) +
                              1e-6 * static_cast<double>(end - first);
        if (figure <= best || std::popcount(islands) < fewest_islands || trial.track.channels.size() < 2)
          continue;
        best = figure;
        pulse.snr = trial.snr;
        pulse.track = trial.track;
      }
    }
  });
}

}  // namespace beamsift
