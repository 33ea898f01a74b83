// Bursts as the real sky sends them, and interference that passes for them.

#include <array>
#include <numbers>
#include <set>

#include "pipeline/pulse/fit/footprint.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"

namespace beamsift::test {
namespace {

Header band_header(double low_mhz, double high_mhz, Index channels, double spectrum_s, double duration_s) {
  Header header = simulated_header(std::llround(duration_s / spectrum_s), channels,
                                   1e6 * (high_mhz - low_mhz) / static_cast<double>(channels), spectrum_s);
  header.first_channel_mhz = high_mhz + header.channel_step_mhz / 2;
  return header;
}

// Each of the scene's pulses has one line, which is a candidate with at least that share of its S/N.
void check_all_kept(const Found& found, const PulseScene& scene, double share) {
  for (const DispersedPulse& pulse : scene.pulses) {
    const Candidate candidate = candidate_of(found, scene.header, pulse);
    CAPTURE(candidate);
    CHECK(candidate.verdict == Verdict::candidate);
    CHECK(candidate.evidence >= 0);
    CHECK(candidate.snr > share * pulse.snr);
  }
  CHECK(candidates_in(found) == std::ssize(scene.pulses));
}

}  // namespace

TEST_CASE("bursts that were dedispersed coherently are searched at their own width", "[backend]") {
  PulseScene scene{band_header(980, 1780, 64, 1e-4, 3), 1};
  scene.header.coherent_dm = 560;
  for (int i = 0; i < 4; ++i) scene.pulses.push_back({0.3 + 0.21 * i, 559.0 + 0.5 * i, 15, 2e-4});
  check_all_kept(search_pulses(scene, {.pulse = {.dm_min = 540, .dm_max = 580}}), scene, 0.8);

  // The setting overrules the header.
  Frame frame = pulse_frame(scene);
  const Found smeared = search_pulses(frame, {.pulse = {.dm_min = 540, .dm_max = 580, .coherent_dm = 0}});
  CHECK(smeared.candidates.size() < scene.pulses.size());
}

TEST_CASE("a repeater's narrow bursts are found on a wide receiver", "[backend][kernel]") {
  PulseScene scene{band_header(704, 4032, 416, 2e-3, 6), 2};
  for (int i = 0; i < 6; ++i) {
    const double mhz = 900 + 137 * i;
    scene.pulses.push_back({0.4 + 0.6 * i, 250, 15, 0.008, mhz, mhz + 70});
  }
  const Found found = search_pulses(scene, {.pulse = {.dm_max = 300}});
  check_all_kept(found, scene, 0.75);
  for (const Candidate& candidate : found.candidates) CHECK(pulse_of(candidate).band_mhz() < 110);
}

TEST_CASE("a narrow burst that crosses a wide, brighter impulse is not taken for its remnant", "[backend]") {
  PulseScene scene{pulse_header(24, 128), 5};
  std::vector<DispersedPulse> bursts;
  for (int i = 0; i < 4; ++i) {
    // The burst takes 0.63 s to cross its band, and meets the impulse on the way.
    bursts.push_back({5.0 + 4 * i, 700, 25, 0.002, 1340, 1712});
    scene.pulses.push_back(bursts.back());
    scene.pulses.push_back({5.25 + 4.04 * i, 0, 70, 0.12});
  }
  const Found found = search_pulses(scene);
  for (const DispersedPulse& burst : bursts)
    CHECK(candidate_of(found, scene.header, burst).verdict == Verdict::candidate);
}

TEST_CASE("a brief burst far out on a bright one's scattering tail is not erased with it", "[backend]") {
  PulseScene scene{pulse_header(30, 128), 6};
  std::vector<DispersedPulse> bursts;
  for (int i = 0; i < 6; ++i) {
    const double time_s = 4.0 + 4 * i;
    scene.pulses.push_back({time_s, 50, 2000, 0.01, 856, 1100, 0.06});
    bursts.push_back({time_s + 0.4 + 0.03 * i, 50, 60, 0.003, 950, 1100});
    scene.pulses.push_back(bursts.back());
  }
  const Found found = search_pulses(scene, {.pulse = {.dm_max = 200}});
  for (const DispersedPulse& burst : bursts)
    CHECK(candidate_of(found, scene.header, burst).verdict == Verdict::candidate);
  CHECK(found.candidates.size() == scene.pulses.size());
}

TEST_CASE(
    "what is left between the erased pieces of a bright tail is no burst, but a faint one elsewhere is") {
  const PulsePlan plan(pulse_header(10), 1, {.dm_max = 1000}, {});
  const auto erased = [&](double time, double reach, double snr, bool remnant) {
    Pulse pulse{.track = {time, 400, 4, plan.band()}, .snr = snr};
    pulse.ahead.spectra = pulse.behind.spectra = reach;
    pulse.arrival.delay = 400;
    pulse.remnant = remnant;
    return pulse;
  };
  std::vector pieces{erased(1000, 20, 5000, false), erased(1040, 15, 400, true), erased(1075, 15, 100, true)};
  // It crosses all three, and has under half of its samples in each.
  Pulse left{.track = {1000, 490, 8, plan.band()}, .snr = 30, .valid_fraction = 0.1};
  CHECK(is_between_remnants(plan, pieces, left));
  CHECK(!is_between_remnants(plan, pieces,
                             {.track = {3000, 490, 8, plan.band()}, .snr = 30, .valid_fraction = 0.1}));
  CHECK(!is_between_remnants(plan, pieces, {.track = left.track, .snr = 30, .valid_fraction = 0.9}));
  // Interference hides no burst that crosses it.
  pieces.front().evidence = -100;
  CHECK(!is_between_remnants(plan, pieces, left));
}

TEST_CASE("a burst that scintillates deeply is one group, however bright", "[backend]") {
  Random random(14);
  for (const double snr : {20.0, 200.0}) {
    PulseScene scene{pulse_header(12), 14};
    for (int burst = 0; burst < 8; ++burst) {
      for (int scintle = 0; scintle < 6; ++scintle) {
        const double mhz = 870 + 140 * scintle + random.real(0, 100);
        scene.pulses.push_back(
            {1 + 1.1 * burst, 300, snr * (0.4 - std::log(random.real(0.01, 1))), 0.003, mhz, mhz + 14});
      }
    }
    const Found found = search_pulses(scene);
    CAPTURE(snr, found.candidates);
    std::set<std::string> groups;
    for (const Candidate& candidate : found.candidates) groups.insert(candidate.group);
    CHECK(groups.size() == 8);
    CHECK(candidates_in(found) == std::ssize(found.candidates));
    CHECK(found.candidates.size() <= 12);
  }
}

TEST_CASE("a sweep under the width is dispersion if the pulse is bright enough to show it", "[backend]") {
  for (const double snr : {200.0, 2000.0}) {
    PulseScene scene{band_header(1200, 1500, 128, 2.5e-4, 8), 3};
    for (int i = 0; i < 7; ++i) scene.pulses.push_back({0.7 + 1.03 * i, 2.97, snr, 0.009});
    const Found found = search_pulses(scene, {.pulse = {.dm_max = 50}});
    check_all_kept(found, scene, 0.9);
    for (const Candidate& candidate : found.candidates) CHECK_THAT(pulse_of(candidate).dm, near(2.97, 0.4));

    for (DispersedPulse& pulse : scene.pulses) pulse.dm = 0;
    CHECK(candidates_in(search_pulses(scene, {.pulse = {.dm_max = 50}})) == 0);
  }
}

TEST_CASE("close components each get a candidate, and share a group", "[backend]") {
  const Header header = band_header(1000, 1500, 512, 5e-4, 4);
  PulseScene scene{header, 4};
  const std::array<std::pair<double, double>, 5> pairs{
      {{30, 15}, {15, 30}, {25, 25}, {300, 15}, {1000, 500}}};
  for (double time_s = 0.3; const auto& [first, second] : pairs) {
    scene.pulses.push_back({time_s += 0.4, 213, first, 0.003});
    scene.pulses.push_back({time_s + 0.011, 213, second, 0.003});
  }
  const Found found = search_pulses(scene, {.pulse = {.dm_max = 300}});
  check_all_kept(found, scene, 0.75);
  const auto group = [&](std::size_t i) { return candidate_of(found, header, scene.pulses[i]).group; };
  for (std::size_t i = 1; i < scene.pulses.size(); ++i) CHECK((group(i) == group(i - 1)) == (i % 2 == 1));
}

TEST_CASE("slowly sampled data are searched for slow transients by default", "[backend]") {
  PulseScene scene{band_header(170, 200, 96, 0.5, 1000), 5};
  for (int i = 0; i < 8; ++i) scene.pulses.push_back({60.0 + 110 * i, 270, 20, 4});
  check_all_kept(search_pulses(scene), scene, 0.8);
}

TEST_CASE("the errors of DM and time are one standard deviation", "[backend]") {
  PulseScene scene{band_header(1000, 1500, 128, 1e-3, 51), 6};
  Random random(6);
  for (int i = 0; i < 120; ++i) {
    const double low_mhz = i % 2 == 0 ? 0 : random.real(1000, 1350);
    scene.pulses.push_back({1 + 0.4 * i, random.real(50, 150), random.real(15, 60), random.real(0.003, 0.01),
                            low_mhz, i % 2 == 0 ? 2000 : low_mhz + 150});
  }
  const Found found = search_pulses(scene, {.pulse = {.dm_max = 200}});
  double dms = 0;
  double times = 0;
  for (const DispersedPulse& pulse : scene.pulses) {
    const Candidate candidate = candidate_of(found, scene.header, pulse);
    dms += std::pow((pulse_of(candidate).dm - pulse.dm) / pulse_of(candidate).dm_error, 2) / 120;
    times += std::pow((candidate.time_s - pulse.time_s) / pulse_of(candidate).time_error_s, 2) / 120;
  }
  CHECK_THAT(std::sqrt(dms), near(1, 0.2));
  CHECK_THAT(std::sqrt(times), near(1, 0.2));
}

TEST_CASE("noise gives about as many candidates as the plan expects", "[backend]") {
  const PulseScene scene{band_header(1200, 1500, 64, 1e-3, 3000), 7};
  const PulseSettings settings{.dm_max = 500, .snr = 6};
  const double expected =
      PulsePlan(scene.header, 1, settings, {}).expected_false_alarms(scene.header.spectra);
  const Found found = search_pulses(scene, {.pulse = settings});
  CAPTURE(expected, found.candidates);
  REQUIRE(expected > 6);
  CHECK(3 * static_cast<double>(candidates_in(found)) > expected);
  CHECK(static_cast<double>(found.candidates.size()) < 3 * expected);
}

TEST_CASE("ragged packets and chirps are interference, however bright", "[backend]") {
  const PulseScene scene{band_header(1000, 1500, 512, 5e-4, 8), 8, {{3.3, 300, 15, 0.002}}};
  for (const double sigmas : {3.0, 100.0}) {
    Frame frame = pulse_frame(scene);
    for (Index i = 0; i < 8; ++i) {
      // The lower packet comes later, as a burst would.
      const Range times = Range{0, 3 + i % 4}.shifted(700 + 1900 * i);
      raise(frame, {times, {60, 80}}, sigmas);
      raise(frame, {times.shifted(3 + i / 2), {80, 100}}, sigmas);
      for (Index step = 0, spectra = 140 + 35 * i; step < 102; ++step) {
        const Range dwell =
            Range{spectra * step / 102, spectra * (step + 1) / 102 + 1}.shifted(1300 + 1900 * i);
        raise(frame, {dwell, Range{0, 1}.shifted(150 + 30 * i + step)}, sigmas);
      }
    }
    const Found found = search_pulses(frame, {.pulse = {.dm_max = 1000}});
    CAPTURE(sigmas, found.candidates);
    check_all_kept(found, scene, 0.75);
    const auto lines = [&](const char* opening) {
      return std::ranges::count_if(found.candidates,
                                   [&](const Candidate& line) { return line.reason.starts_with(opening); });
    };
    CHECK(lines("chirp:") >= 8);
    CHECK(lines("packets:") >= 3);
  }
}

TEST_CASE("a chirp that the dispersion curve can follow only in part is interference", "[backend]") {
  Frame frame = pulse_frame({band_header(1000, 1500, 512, 5e-4, 5), 13});
  for (Index i = 0; i < 6; ++i) {
    for (Index step = 0, spectra = 60 + 60 * i; step < 300; ++step) {
      const Range dwell = Range{spectra * step / 300, spectra * (step + 1) / 300 + 1}.shifted(700 + 1500 * i);
      raise(frame, {dwell, Range{0, 1}.shifted(35 * i + step)}, 4);
    }
  }
  const Found found = search_pulses(frame);
  CAPTURE(found.candidates);
  CHECK(found.candidates.size() >= 6);
  CHECK(candidates_in(found) == 0);
}

TEST_CASE("impulses in part of the band are masked there, and a few channels' only if they recur",
          "[backend][kernel]") {
  const PulseScene scene{pulse_header(3, 128), 9, {{0.9, 100, 20, 0.004}}};
  Frame frame = pulse_frame(scene);
  raise(frame, {{400, 402}, {15, 65}}, 6);
  raise(frame, {{2500, 2501}, {30, 31}}, 60);
  for (Index i = 0; i < 18; ++i) raise(frame, {Range{0, 1}.shifted(30 + 165 * i), {90, 92}}, 20);
  const Found found = search_pulses(frame, {.pulse = {.dm_max = 200}});
  CAPTURE(found.candidates);
  check_all_kept(found, scene, 0.85);
  CHECK(found.candidates.size() == 2);
  CHECK(found.outcome.samples.flagged >= 2 * 50 + 18 * 2);
  CHECK(found.outcome.samples.flagged_fraction() < 0.005);
}

TEST_CASE("channels that swell are kept, and so is a burst in them", "[backend][kernel]") {
  const PulseScene scene{
      pulse_header(8, 64), 10, {{2.2, 100, 20, 0.003, 1150, 1400}, {5.9, 150, 20, 0.003, 1150, 1400}}};
  Frame frame = pulse_frame(scene);
  for (Index spectrum = 0; spectrum < 8000; ++spectrum)
    raise(frame, {{spectrum, spectrum + 1}, {22, 42}},
          8 * std::pow(std::sin(static_cast<double>(spectrum) / 900), 4));
  const Found found = search_pulses(frame, {.pulse = {.dm_max = 200}});
  // The curve absorbs the burst's share of a slice, which is an eighth.
  check_all_kept(found, scene, 0.75);
  CHECK(found.outcome.samples.flagged_fraction() < 0.01);
}

TEST_CASE("a channel that switches on and off is flagged from its first chunk", "[backend]") {
  Frame frame = pulse_frame({pulse_header(4), 11});
  for (Index first = 10; first < 3900; first += 290) raise(frame, {{first, first + 70}, {100, 104}}, 30);
  const Found found = search_pulses(frame);
  CHECK(found.candidates.empty());
  CHECK_THAT(found.outcome.samples.flagged_fraction(), near(4 / 256.0, 0.002));
}

TEST_CASE("hum is subtracted without a wide pulse of low DM, and leaves no ghost of a bright one",
          "[backend]") {
  const PulseScene scene{pulse_header(8), 12, {{2.5, 12, 20, 0.04}, {5.2, 200, 3000, 0.004}}};
  Frame frame = pulse_frame(scene);
  for (Index spectrum = 0; spectrum < 8000; ++spectrum)
    raise(frame, {{spectrum, spectrum + 1}, {0, 256}},
          0.4 * std::sin(0.1 * std::numbers::pi * static_cast<double>(spectrum)));
  const Found found = search_pulses(frame);
  CAPTURE(found.candidates);
  check_all_kept(found, scene, 0.8);
  CHECK(found.candidates.size() == 2);
  CHECK(found.outcome.samples.zero_dm_fraction() > 0.95);
}

}  // namespace beamsift::test
