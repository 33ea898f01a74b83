// The kernels of the drift search's exact pass, against a brute force and against pure noise.

#include "tests/support/brute_force.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frame.hpp"

namespace beamsift::test {

TEST_CASE("each grid's best trial is the brute force's, across masks and the band's ends",
          "[backend][kernel]") {
  Random random(10);
  for (const Index spectra : {1, 2, 16, 57}) {
    const Index channels = random.integer(1500, 3000);
    Calibrated calibrated(Frame(Scene{.header = simulated_header(spectra, channels), .seed = 11}),
                          {.window_s = 1e9},
                          {{Mask::Unit::channels, 700, 720}, {Mask::Unit::channels, 900, 900}});
    const Samples samples = calibrated.samples();
    std::vector<TrialGrid> grids;
    for (int i = 0; i < 60; ++i) {
      const auto uniform = [&](double low, double high) {
        return static_cast<float>(random.real(low, high));
      };
      const auto count = [&] { return static_cast<int>(random.integer(1, 5)); };
      const float scale = i % 2 == 0 ? 1 : 20;
      grids.push_back(
          {.anchor = static_cast<int>(i < 4 ? (i % 2) * channels : random.integer(600, channels)),
           .first_row = 0,
           .end_row = static_cast<int>(spectra),
           .middles = {uniform(-1, 1), uniform(0.1, 0.5) * scale, count()},
           .rates = {uniform(-1, 1) * scale, uniform(0, 1) * scale / static_cast<float>(spectra), count()},
           .max_rate = 19,
           .widths = {0, uniform(0.5, 2) * scale, uniform(2, 8) * scale},
           .width_count = 1 + i % 3});
    }
    const std::vector<Fit> fits = calibrated.engine.best_trials(grids);
    REQUIRE(fits.size() == grids.size());
    for (std::size_t i = 0; i < grids.size(); ++i) {
      CAPTURE(spectra, i);
      const auto exact = [&](int index) {
        const Trial trial = grids[i].at(index);
        const double start =
            grids[i].anchor + double{trial.middle} - trial.rate * 0.5 * static_cast<double>(spectra - 1);
        const Peak peak = measure(samples, start, trial.rate, trial.width);
        return peak.valid_fraction * static_cast<double>(spectra) > 0.25 ? peak : Peak{};
      };
      double best = -std::numeric_limits<double>::infinity();
      for (int trial = 0; trial < grids[i].size(); ++trial) best = std::max(best, exact(trial).snr);
      CHECK_THAT(fits[i].snr, near(best, 1e-3));
      CHECK_THAT(fits[i].snr, near(exact(fits[i].trial).snr, 1e-3));
      CHECK_THAT(fits[i].valid_fraction, near(exact(fits[i].trial).valid_fraction, 1e-4));
    }
  }
}

TEST_CASE("a track's sum in each beam is the brute force's, across gaps and the band's ends",
          "[backend][kernel]") {
  constexpr Index kPlanes = 5;
  constexpr int kRows = 37;
  constexpr Index kChannels = 900;
  Random random(13);
  const DriftPlan plan(simulated_header(kRows, kChannels), kPlanes, {.window_s = 1e9}, {});
  const Tile tile(plan, kChannels, 0);
  const Index width = tile.plane.size();
  std::vector<float> planes(kPlanes * kRows * width, NAN);
  std::vector<Samples> beams(kPlanes, Samples(kRows, std::vector<double>(kChannels)));
  for (Index i = 0; i < kPlanes * kRows * kChannels; ++i) {
    const float sample = random.chance(0.1) ? NAN : static_cast<float>(random.normal());
    planes[i / kChannels * width + i % kChannels] = sample;
    beams[i / kChannels / kRows][i / kChannels % kRows][i % kChannels] = sample;
  }
  std::vector<DriftEngine::Wanted> wanted;
  for (int i = 0; i < 50; ++i) {
    const Track track{random.real(0, kChannels), random.real(-6, 6), random.real(0.5, 12)};
    const Index begin = random.integer(0, kRows - 1);
    wanted.push_back({{.track = track, .rows = {begin, random.integer(begin + 1, kRows)}}, {}});
    for (int beam = 0; beam < kPlanes; ++beam) {
      if (random.chance(0.5)) wanted.back().beams.push_back(beam);
    }
  }
  Bench bench;
  bench.arena.take<std::byte>(DriftWorkspace(plan, kChannels, nullptr).bytes);
  DriftEngine engine(plan, kChannels, drift_kind().kernels.own(*bench.queue));
  float* samples = bench.put(planes);
  engine.attach(tile, samples);
  const std::vector<TrialSums> sums =
      engine.sum_tracks({samples, false, kRows * width, kRows, width, width}, wanted);
  std::size_t next = 0;
  for (const auto& [hit, own] : wanted) {
    for (const int beam : own) {
      const Samples rows(beams[beam].begin() + hit.rows.begin, beams[beam].begin() + hit.rows.end);
      const double start = hit.track.at(static_cast<double>(hit.rows.begin) - 0.5 * (kRows - 1));
      const Peak exact = measure(rows, start, hit.track.rate, hit.track.width);
      const auto [total, variance, covered] = sums.at(next++);
      CHECK_THAT(variance > 0 ? total / std::sqrt(variance) : 0, near(exact.snr, 1e-3));
      CHECK_THAT(covered / hit.track.width / static_cast<double>(rows.size()),
                 near(exact.valid_fraction, 1e-4));
    }
  }
  CHECK(next == sums.size());
}

TEST_CASE("in noise alone, S/N has zero mean and unit variance at every drift and width", "[backend]") {
  Scene scene{.header = simulated_header(16, 1 << 20), .seed = 12, .rolloff = 0.1, .dc_spike = true};
  Calibrated calibrated{Frame(scene)};
  for (const float rate : {0.0F, 0.3F, -1.0F, 2.5F, -9.0F, 26.0F, -65.0F}) {
    for (const float width : {0.0F, 3.0F, 40.0F, 256.0F}) {
      CAPTURE(rate, width);
      std::vector<TrialGrid> grids;  // more than one batch of them
      for (int anchor = 1000; anchor < (1 << 20) - 1000; anchor += 211) {
        grids.push_back({.anchor = anchor,
                         .first_row = 0,
                         .end_row = 16,
                         .middles = {0.3F, 0, 1},
                         .rates = {rate, 0, 1},
                         .max_rate = 99,
                         .widths = {width},
                         .width_count = 1});
      }
      double sum = 0;
      double squares = 0;
      for (const Fit& fit : calibrated.engine.best_trials(grids)) {
        sum += fit.snr;
        squares += fit.snr * fit.snr;
      }
      // The sampling errors are 0.015 and 0.01. The baseline absorbs 2% of the widest box's noise.
      const auto count = static_cast<double>(grids.size());
      CHECK_THAT(sum / count, near(0, 0.06));
      CHECK_THAT(std::sqrt(squares / count), near(1, width > 100 ? 0.06 : 0.04));
    }
  }
}

}  // namespace beamsift::test
