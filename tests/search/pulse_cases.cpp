// Faults that users have met in other pulse searches.

#include "pipeline/pulse/fit/series.hpp"
#include "tests/search/cut_tracks.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"

namespace beamsift::test {

TEST_CASE("a file shorter than the longest dispersion delay is searched for whatever fits",
          "[backend][kernel]") {
  const PulseScene scene{pulse_header(1.5, 64), 1, {{0.4, 150, 25, 0.004}}};
  const Found found = search_pulses(scene, {.pulse = {.dm_max = 1500}});
  CHECK(found.candidates.size() == 1);
  const Candidate candidate = candidate_of(found, scene.header, scene.pulses[0]);
  CHECK_THAT(candidate.snr, near(25, 3));
  CHECK(candidate.verdict == Verdict::candidate);
  CHECK(found.outcome.samples.valid_fraction() > 0.98);
}

TEST_CASE("however few spectra the data or their last chunk have, they are used", "[backend]") {
  for (Index spectra = 8; spectra < 150; ++spectra) {
    CAPTURE(spectra);
    const Header header = pulse_header(1e-3 * static_cast<double>(spectra + (spectra < 75 ? 0 : 512 - 75)));
    const Found found = search_pulses(PulseScene{header, 1}, {.pulse = {.dm_max = 10}});
    CHECK(found.outcome.samples.valid_fraction() > 0.98);
    CHECK(found.candidates.empty());
  }
}

TEST_CASE("pulses at the start, on a block's edges and in the last partial block are each found once",
          "[backend]") {
  PulseScene scene{pulse_header(12.7), 2};
  const double delay_s = 100 * 4.2296e-3;
  // Blocks of 2048: one starts on an edge, one ends on an edge, and one straddles an edge.
  for (const double time_s : {0.1, 2.048, 4.096 - delay_s, 6.144 - delay_s / 2, 12.695 - delay_s})
    scene.pulses.push_back({time_s, 100, 40, 0.002});
  const Found found = search_pulses(scene, {.buffer = {.block_spectra = 2048}});
  CHECK(found.candidates.size() == scene.pulses.size());
  for (const DispersedPulse& pulse : scene.pulses) {
    const Candidate candidate = candidate_of(found, scene.header, pulse);
    CHECK_THAT(candidate.snr, near(40, 3));
    CHECK_THAT(pulse_of(candidate).dm, near(100, 0.5));
    CHECK_THAT(candidate.time_s, near(pulse.time_s, 0.0012));
    CHECK(candidate.valid_fraction > 0.98);
  }
}

TEST_CASE("a track that runs off either end has the S/N of the part that is there", "[backend]") {
  check_cut_tracks(pulse_header(8), 4.2296e-3, 0.03, {});
}

TEST_CASE("padding, dead channels, NaN and gaps are masked, and their edges give no candidate", "[backend]") {
  const PulseScene scene{pulse_header(20), 4, {{9, 800, 30, 0.01}}};
  Frame frame = pulse_frame(scene);
  const auto fill = [&](Region region, const auto& value) {
    for (Index spectrum = region.spectra.begin; spectrum < region.spectra.end; ++spectrum) {
      for (Index channel = region.channels.begin; channel < region.channels.end; ++channel)
        frame.at(spectrum, channel) = value(channel);
    }
  };
  const Range all{0, 256};
  fill({{0, 700}, all}, [](Index) { return 0.0F; });
  fill({{2500, 2503}, all}, [](Index) { return 7.0F; });
  fill({{3000, 3300}, all}, [](Index channel) { return 1.2F + 0.001F * static_cast<float>(channel); });
  fill({{4000, 6500}, {100, 110}}, [](Index) { return 3.0F; });
  fill({{0, 20000}, {40, 44}}, [](Index) { return 0.0F; });
  fill({{7000, 7400}, all}, [](Index) { return NAN; });
  fill({{7900, 7901}, {3, 9}}, [](Index) { return INFINITY; });
  fill({{13000, 17000}, all}, [](Index channel) { return 1e6F * static_cast<float>(channel % 7); });
  frame.unreadable = {{{{13000, 17000}, all}, "lost"}};
  fill({{19600, 20000}, all}, [](Index) { return 0.0F; });

  const Found found = search_pulses(frame);
  CHECK(found.candidates.size() == 1);
  CHECK_THAT(candidate_of(found, scene.header, scene.pulses[0]).snr, near(30, 3));
  CHECK(found.outcome.dropped == 0);
  CHECK(found.outcome.gaps.spectra_touched({0, 20000}) == 4000);
  CHECK(found.outcome.holes.spectra_lost({0, 20000}, 256) == 700 + 3 + 300 + 400 + 400);
  CHECK_THAT(found.outcome.samples.valid_fraction(), near((14197 * 252 - 25000) / (20000.0 * 256), 0.004));
}

namespace {

// S/N is stated in the local noise, and so few boxcars of 64 ms may have more than white noise's by chance.
// This gives their deviation before the scene's pulse is fitted, in the same samples without the pulse.
double deviation_of_wide_boxes(const PulseScene& scene) {
  FedEngine fed(pulse_frame({scene.header, scene.seed}), {.dm_max = 1000});
  while (fed.engine.searched() < 7168) fed.step();
  const double delay = fed.plan.dispersion.delay_of(scene.pulses[0].dm) / 32;
  const Series series(fed.series(5, fed.plan.band(), {0, 7168 / 32}, delay));
  return std::sqrt(measure_noise(series, 2, {177, 191}).variance);
}

}  // namespace

TEST_CASE("a very bright burst survives cleaning, as one candidate", "[backend]") {
  const Header header = pulse_header(12);
  std::uint64_t seed = 0;
  for (const double snr : {100.0, 1000.0}) {
    for (const double dm : {10.0, 60.0, 850.0}) {
      for (const double width_s : {0.001, 0.01, 0.1}) {
        const PulseScene scene{header, ++seed, {{5.9, dm, snr, width_s}}};
        const Found found = search_pulses(scene);
        CAPTURE(snr, dm, width_s, found.candidates);
        CHECK(found.candidates.size() == 1);
        const Candidate candidate = candidate_of(found, header, scene.pulses[0]);
        // A delay of under half the width is not told from interference.
        if (dm > 10 || width_s < 0.1) CHECK(candidate.verdict == Verdict::candidate);
        CHECK(candidate.snr / snr <= 1.08);
        CHECK(candidate.snr / snr >= 0.92 / (width_s < 0.1 ? 1 : deviation_of_wide_boxes(scene)));
        CHECK(found.outcome.dropped == 0);
      }
    }
  }
}

TEST_CASE("weak bursts beside a bright one, or across its track, are found", "[backend]") {
  const PulseScene scene{pulse_header(12),
                         5,
                         {{4, 700, 1000, 0.003},
                          {4.25, 700, 20, 0.003},
                          {3.9, 700, 20, 0.003},
                          {4.8, 120, 20, 0.002},
                          {3.7, 950, 20, 0.005}}};
  const Found found = search_pulses(scene);
  CAPTURE(found.candidates);
  CHECK(found.candidates.size() == scene.pulses.size());
  for (const DispersedPulse& pulse : scene.pulses)
    CHECK_THAT(candidate_of(found, scene.header, pulse).snr / pulse.snr, near(1, 0.2));
}

TEST_CASE("each pulse of a fast pulsar has its candidate", "[backend]") {
  PulseScene scene{pulse_header(6), 6};
  for (int i = 0; i < 160; ++i)
    scene.pulses.push_back({0.2 + 0.0334 * i, 56.8, i % 10 == 0 ? 80.0 : 18.0, 0.001});
  const Found found = search_pulses(scene);
  const Recovery recovery = score(std::vector{scene}, found.candidates);
  CHECK(recovery.found == 160);
  CHECK(recovery.other_records == 0);
  CHECK(candidates_in(found) == 160);
}

TEST_CASE("an ascending band gives the candidates of its descending twin, for any number of channels",
          "[backend]") {
  for (const Index channels : {16, 100, 1000}) {
    CAPTURE(channels);
    const PulseScene scene{pulse_header(4, channels), 7, {{1.5, 210, 25, 0.005}}};
    Frame frame = pulse_frame(scene);
    const PulseSearch how{.pulse = {.dm_max = 300}};
    const Candidate candidate = candidate_of(search_pulses(frame, how), scene.header, scene.pulses[0]);
    frame.mirror();
    const Found mirrored = search_pulses(frame, how);
    REQUIRE(mirrored.candidates.size() == 1);
    const Candidate& twin = mirrored.candidates[0];
    CHECK_THAT(pulse_of(twin).dm, near(pulse_of(candidate).dm, 1e-6));
    CHECK_THAT(twin.time_s, near(candidate.time_s, 1e-9));
    CHECK_THAT(twin.snr, near(candidate.snr, 1e-6));
    CHECK_THAT(twin.frequency_mhz, near(scene.header.first_channel_mhz, 1e-9));
    CHECK_THAT(pulse_of(twin).band_low_mhz, near(pulse_of(candidate).band_low_mhz, 1e-9));
    CHECK_THAT(pulse_of(candidate).dm, near(210, channels > 16 ? 2 : 8));
  }
}

TEST_CASE("a burst in a fifth of the band is found there, and the sub-band is reported", "[backend]") {
  PulseScene scene{pulse_header(24), 8};
  for (int i = 0; i <= 8; ++i) {
    const double low_mhz = 856 + 856 * 0.8 * i / 8;
    scene.pulses.push_back({1 + 2.2 * i, 400, 25, 0.006, low_mhz, low_mhz + 856 * 0.2});
  }
  const Found found = search_pulses(scene);
  CHECK(found.candidates.size() == scene.pulses.size());
  for (const DispersedPulse& pulse : scene.pulses) {
    const Candidate candidate = candidate_of(found, scene.header, pulse);
    CHECK(candidate.verdict == Verdict::candidate);
    CHECK_THAT(candidate.snr, near(24.5, 3.5));
    CHECK_THAT(pulse_of(candidate).band_low_mhz, near(pulse.low_mhz, 27));
    CHECK_THAT(pulse_of(candidate).band_high_mhz, near(pulse.high_mhz, 27));
  }
}

TEST_CASE("a bright burst in scattered islands of the band is one candidate", "[backend]") {
  PulseScene scene{pulse_header(8), 10};
  for (int i = 0; i < 16; ++i) {
    const double mhz = 865 + 52 * i + 9 * (i % 3);
    scene.pulses.push_back({2, 400, 50, 0.004, mhz, mhz + 10});
  }
  const Found found = search_pulses(scene);
  CAPTURE(found.candidates);
  CHECK(found.candidates.size() == 1);
  CHECK(candidates_in(found) == 1);
}

TEST_CASE("a burst with a long tail, or beyond a limit, is one candidate", "[backend]") {
  PulseScene tailed{pulse_header(10), 11};
  for (int i = 0; i < 30; ++i)
    tailed.pulses.push_back({0.5 + 0.005 * i, 300, 100 * std::exp(-i / 6.0), 0.008});
  const PulseScene beyond{pulse_header(10), 12, {{3, 500, 1000, 0.004}}};
  for (const PulseScene& scene : {tailed, beyond}) {
    const Found found = search_pulses(scene, {.pulse = {.dm_max = 400}});
    CAPTURE(found.candidates);
    REQUIRE(found.candidates.size() == 1);
    CHECK(found.candidates[0].reason ==
          (scene.seed == 11 ? "dispersed" : "dispersed, perhaps beyond the DM limit"));
  }
}

TEST_CASE("a DM range leaves out what lies below it, ghosts included", "[backend]") {
  const PulseScene scene{pulse_header(10), 9, {{2, 80, 300, 0.004}, {5, 400, 20, 0.004}}};
  const Found found = search_pulses(scene, {.pulse = {.dm_min = 100, .dm_max = 500}});
  CAPTURE(found.candidates);
  CHECK(found.candidates.size() == 1);
  CHECK_THAT(candidate_of(found, scene.header, scene.pulses[1]).snr, near(20, 3));
}

}  // namespace beamsift::test
