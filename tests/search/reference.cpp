// The whole search against references: a brute force, itself cut differently, and the other back end.

#include "cpu/device/backend.hpp"
#include "tests/support/brute_force.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frame.hpp"

namespace beamsift::test {
namespace {

// Signals of all strengths, close enough to cross, in a random shape.
Scene crowded_scene(Random& random) {
  Scene scene{.header = simulated_header(random.integer(2, 70), random.integer(20000, 60000),
                                         random.real(1, 3), random.real(2, 12)),
              .seed = static_cast<std::uint64_t>(random.integer(1, 1000000)),
              .rolloff = 0.2};
  Header& header = scene.header;
  if (random.chance(0.5)) header.channel_step_mhz *= -1;
  scene.tones = random_tones(header, {0, header.channels}, 60, 4, 0, scene.seed);
  for (Tone& tone : scene.tones) {
    tone.snr = random.chance(0.6) ? random.real(8, 14) : std::pow(10, random.real(1, 3));
    if (random.chance(0.2)) tone.drift_hz_s = 0;
    if (random.chance(0.2)) tone.width_hz = random.real(1, 100);
  }
  return scene;
}

}  // namespace

TEST_CASE("the search finds what a brute force finds, on random shapes", "[backend]") {
  Random random(40);
  int compared = 0;
  for (int round = 0; round < 16; ++round) {
    const Index spectra = random.integer(2, 40);
    const Index channels = random.integer(2000, 4000);
    const double max_rate = random.real(0.2, 40.0 / static_cast<double>(spectra) + 0.5);
    Scene scene{.header = simulated_header(spectra, channels, 2, random.real(4, 9)), .seed = 41U + round};
    Header& header = scene.header;
    if (round % 2 == 0) header.channel_step_mhz *= -1;
    for (int i = 1; i < channels / 300; ++i) {
      scene.tones.push_back(
          tone_at(header, 300 * i + random.real(0, 1), random.real(-max_rate, max_rate), random.real(6, 25)));
    }
    CAPTURE(round, spectra, channels, max_rate);
    const DriftSettings settings{.max_rate_hz_s = max_rate * 2 / header.spectrum_s};
    Frame frame(scene);
    const Found found = search(frame, {.drift = settings});

    // `truth` uses the simulation's own mean and deviation; `measured` uses the calibration's.
    Samples truth(spectra, std::vector<double>(channels));
    for (Index row = 0; row < spectra; ++row) {
      for (Index c = 0; c < channels; ++c) {
        truth[row][header.descending() ? channels - 1 - c : c] =
            (frame.at(row, c) - 1.0) * std::sqrt(header.spectrum_s * 4);
      }
    }
    const Samples measured = Calibrated(frame, settings).samples();
    const auto start_of = [&](const Candidate& candidate) {
      return header.reordered(header.channel_at(candidate.frequency_mhz));
    };

    for (const Candidate& candidate : found.candidates) {
      const double rate = tone_of(candidate).drift_hz_s * header.spectrum_s / 2;
      CHECK_THAT(candidate.snr,
                 near(measure(truth, start_of(candidate), rate, tone_of(candidate).width_hz / 2).snr,
                      0.15 * candidate.snr));
      // The log gives no width under a channel, so the exact box is known only above that.
      if (tone_of(candidate).width_hz > 2)
        CHECK_THAT(
            candidate.snr,
            near(measure(measured, start_of(candidate), rate, tone_of(candidate).width_hz / 2).snr, 2e-3));
    }
    const std::vector<Peak> peaks = brute_force(measured, max_rate, 10.3, 150);
    for (const Peak& peak : peaks) {
      CAPTURE(peak.start, peak.rate, peak.snr);
      const auto beside = [&](const Candidate& candidate) {
        return std::abs(start_of(candidate) - peak.start) < 150;
      };
      REQUIRE(std::ranges::count_if(found.candidates, beside) == 1);
      const Candidate& candidate = *std::ranges::find_if(found.candidates, beside);
      // A stationary track may be preferred at a cost of 12 in S/N squared.
      CHECK(std::sqrt(candidate.snr * candidate.snr + (tone_of(candidate).drift_hz_s == 0 ? 12 : 0)) >
            0.98 * peak.snr);
      CHECK(candidate.snr < 1.15 * peak.snr);
      CHECK_THAT(start_of(candidate), near(peak.start, 1.5 + std::abs(peak.rate) / 2));
      ++compared;
    }
    CHECK(found.candidates.size() <= brute_force(measured, max_rate, 9, 150).size());
  }
  CHECK(compared > 80);
}

TEST_CASE("results do not depend on the tile size, the threads or the device's memory", "[backend]") {
  Random random(42);
  for (int round = 0; round < 4; ++round) {
    CAPTURE(round);
    const Frame frame(crowded_scene(random));
    const DriftSettings settings{.max_rate_hz_s = 4};
    const Found whole = search(frame, {.drift = settings});
    REQUIRE(whole.candidates.size() > 20);
    for (const auto& [threads, tile] : {std::pair(1, 3072), std::pair(5, 16384)}) {
      ThreadPool workers(threads);
      const std::unique_ptr<Backend> other = make_backend(workers);
      SearchSetup how{.drift = settings, .buffer = {.tile_channels = tile}, .on = other.get()};
      const DriftPlan plan(frame.header(), 1, settings, {});
      how.buffer.device_bytes =
          std::max<Index>(0, plan_memory(plan, other->limits(), how.buffer).device_bytes - 1);
      const Found cut = search(frame, how);
      const auto fields = [](const Candidate& candidate) {
        return std::tie(candidate.id, candidate.track_id, candidate.snr, candidate.frequency_mhz,
                        tone_of(candidate).drift_hz_s, tone_of(candidate).width_hz, candidate.reason);
      };
      CHECK(cut.candidates.size() == whole.candidates.size());
      CHECK(std::ranges::equal(cut.candidates, whole.candidates, {}, fields, fields));
    }
  }
}

TEST_CASE("the GPU and the CPU give the same candidates", "[.agreement]") {
  REQUIRE(backend().name() == "gpu");
  const std::unique_ptr<Backend> cpu = cpu::make_backend(pool());
  Random random(43);
  for (int round = 0; round < 40; ++round) {
    const Frame frame(crowded_scene(random));
    const Found a = search(frame, {.drift = {.max_rate_hz_s = 4}});
    const Found b = search(frame, {.drift = {.max_rate_hz_s = 4}, .on = cpu.get()});
    REQUIRE(a.candidates.size() > 20);
    for (const auto& [ours, theirs] : {std::pair(&a, &b), std::pair(&b, &a)}) {
      for (const Candidate& candidate : ours->candidates) {
        if (candidate.snr < 10.2) continue;
        CAPTURE(round, candidate.id, candidate.snr, candidate.reason);
        const Tone track{candidate.frequency_mhz - tone_of(candidate).drift_hz_s *
                                                       (candidate.time_s - frame.header().spectrum_s / 2) *
                                                       1e-6,
                         tone_of(candidate).drift_hz_s, 0, tone_of(candidate).width_hz};
        CHECK(std::ranges::any_of(theirs->candidates, [&](const Candidate& other) {
          return other.time_s == candidate.time_s && matches(frame.header(), track, other) &&
                 other.verdict == candidate.verdict && std::abs(other.snr / candidate.snr - 1) < 0.01;
        }));
      }
    }
  }
}

}  // namespace beamsift::test
