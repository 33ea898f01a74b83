// Surveys of many beams under interference. Each prints the figures that docs/performance.md gives.

#include <fmt/core.h>

#include "pipeline/samples/noise.hpp"
#include "tests/support/array.hpp"
#include "tests/support/catch.hpp"

namespace beamsift::test {
namespace {

constexpr double kGainSpread = 0.5;
constexpr Index kSkySignals = 120;

// A line through the samples, from a channel and spectrum, with `sigmas` in each sample that it crosses.
void draw_sweep(const Header& header, Pattern& pattern, Region box, bool rising, Index thickness,
                double sigmas) {
  const auto step = static_cast<float>(sigmas * std::sqrt(2 / degrees_of_freedom(header)));
  const auto [spectra, channels] = box;
  for (Index i = 0; i < channels.size(); ++i) {
    const Range times =
        Range{spectra.size() * i / channels.size(), spectra.size() * (i + 1) / channels.size() + thickness}
            .shifted(spectra.begin)
            .within({0, header.spectra});
    const Index channel = rising ? channels.end - 1 - i : channels.begin + i;
    for (Index time = times.begin; time < times.end; ++time)
      pattern[time * header.channels + channel] += step;
  }
}

// Steady and drifting tones, impulses, chirps, and sweeps that are dispersed as the sky's are.
Pattern interference(const DispersedPulse& /*kind*/, const Header& header, Random& random) {
  const auto seed = static_cast<std::uint64_t>(random.integer(0, 1 << 30));
  PulseScene scene{header, seed, random_pulses(header, {2, 20, 20, 280, 0.002, 0.02}, seed)};
  for (DispersedPulse& pulse : scene.pulses) pulse.snr = 6 * std::pow(10, random.real(0, 1));
  Pattern pattern = pattern_of(scene);
  const auto sweep = [&](Index spectra, Index channels, bool rising, Index thickness, double sigmas) {
    const Region box{Range{0, spectra}.shifted(random.integer(0, header.spectra - spectra)),
                     Range{0, channels}.shifted(random.integer(0, header.channels - channels))};
    draw_sweep(header, pattern, box, rising, thickness, sigmas * std::pow(5, random.real(0, 1)));
  };
  sweep(random.integer(50, 2000), 1, false, 0, 1);
  sweep(random.integer(500, 3000), random.integer(3, 8), random.chance(0.5), 0, 0.5);
  sweep(1, random.integer(header.channels / 4, header.channels), false, random.integer(1, 10), 1);
  for (int chirp = 0; chirp < 3; ++chirp)
    sweep(random.integer(30, 800), random.integer(header.channels / 3, header.channels), chirp == 0,
          random.integer(2, 8), 1);
  return pattern;
}

// Steady, drifting and wide tones, impulses, and chirps that last for a part of the window.
Pattern interference(const Tone& /*kind*/, const Header& header, Random& random) {
  const auto seed = static_cast<std::uint64_t>(random.integer(0, 1 << 30));
  Scene scene{
      .header = header, .seed = seed, .tones = random_tones(header, {0, header.channels}, 6, 2, 0, seed)};
  for (Tone& tone : scene.tones) tone.snr = 7 * std::pow(30, random.real(0, 1));
  scene.tones[0].drift_hz_s = 0;
  scene.tones[1].width_hz = random.real(10, 100);
  scene.impulses.push_back(
      {random.integer(0, header.spectra - 1), random.integer(0, header.channels - 1), 200});
  Pattern pattern = pattern_of(scene);
  for (int chirp = 0; chirp < 2; ++chirp) {
    const Region box{Range{0, random.integer(3, 10)}.shifted(random.integer(0, 6)),
                     Range{0, random.integer(20, 300)}.shifted(random.integer(0, header.channels - 300))};
    draw_sweep(header, pattern, box, chirp == 0, 1, 1.5 * std::pow(5, random.real(0, 1)));
  }
  return pattern;
}

std::vector<DispersedPulse> sky(const DispersedPulse& /*kind*/, const Header& header, std::uint64_t seed) {
  return random_pulses(header, {kSkySignals, 15, 40, 280, 0.001, 0.02}, seed);
}
std::vector<Tone> sky(const Tone& /*kind*/, const Header& header, std::uint64_t seed) {
  return random_tones(header, {0, header.channels}, kSkySignals, 2, 15, seed);
}

// A blend with interference is not the signal.
bool is_line_of(const Header& header, const DispersedPulse& pulse, const Candidate& line) {
  return matches(header, pulse, line) && std::abs(pulse_of(line).dm - pulse.dm) < 15 && line.snr < 20 &&
         pulse_of(line).band_high_mhz - pulse_of(line).band_low_mhz > 400;
}
bool is_line_of(const Header& header, const Tone& tone, const Candidate& line) {
  return matches(header, tone, line) && line.snr < 20;
}

// Of the candidates that the beams give alone, and of those that stay so.
struct Tally {
  Index false_alone = 0;
  Index sky_alone = 0;
  std::array<Index, 2> false_left{};  // without positions, and with them
  std::array<Index, 2> sky_left{};
};

template <class Signal>
void survey(const Header& header, Index beams, std::uint64_t seed, Tally& tally) {
  Random random(seed);
  BeamArray array(header, beams, seed);
  const std::vector<Signal> signals = sky(Signal{}, header, seed);
  std::vector<std::vector<Signal>> own(beams);
  for (std::size_t i = 0; i < signals.size(); ++i) {
    const Index beam = random.integer(0, beams - 1);
    for (const Index lit : i % 2 == 0 ? std::vector{beam} : array.triangle(beam))
      own[lit].push_back(signals[i]);
  }
  for (Index beam = 0; beam < beams; ++beam) array.draw(beam, own[beam]);
  for (int source = 0; source < 4; ++source)
    array.add_to_all(interference(Signal{}, header, random), 1, kGainSpread, random);

  // Marks the signals that have a candidate, and returns the candidates that are on no signal's track.
  const auto score = [&](const Found& found, std::vector<bool>& seen) {
    return std::ranges::count_if(found.candidates, [&](const Candidate& line) {
      if (line.verdict != Verdict::candidate) return false;
      for (std::size_t i = 0; i < signals.size(); ++i)
        seen[i] = seen[i] || is_line_of(header, signals[i], line);
      return std::ranges::none_of(signals,
                                  [&](const Signal& signal) { return matches(header, signal, line); });
    });
  };
  std::vector<bool> alone(signals.size());
  for (Index beam = 0; beam < beams; ++beam) tally.false_alone += score(array.search_alone(beam), alone);
  tally.sky_alone += std::ranges::count(alone, true);
  for (const int mapped : {0, 1}) {
    std::vector<bool> together(signals.size());
    const Found found = array.search(mapped == 1 ? array.mapped() : BeamSettings{});
    tally.false_left[mapped] += score(found, together);
    for (std::size_t i = 0; i < signals.size(); ++i)
      tally.sky_left[mapped] += alone[i] && together[i] ? 1 : 0;
  }
}

template <class Signal>
void check_surveys(const char* name, const Header& header, Index beams, Index surveys) {
  Tally tally;
  for (Index seed = 1; seed <= surveys; ++seed) survey<Signal>(header, beams, seed + beams, tally);
  fmt::print(
      "{}, {} beams: {} false candidates alone, {} left, {} with positions; {} of {} signals alone, {} left, "
      "{} with positions\n",
      name, beams, tally.false_alone, tally.false_left[0], tally.false_left[1], tally.sky_alone,
      surveys * kSkySignals, tally.sky_left[0], tally.sky_left[1]);
  REQUIRE(tally.false_alone > 100);
  REQUIRE(10 * tally.sky_alone > 9 * surveys * kSkySignals);
  for (const int mapped : {0, 1}) {
    CHECK(100 * tally.false_left[mapped] <= tally.false_alone);
    CHECK(100 * tally.sky_left[mapped] >= 99 * tally.sky_alone);
  }
}

void check_both_searches(Index surveys) {
  for (const Index beams : {13, 64}) {
    check_surveys<DispersedPulse>("pulses", pulse_header(20, 128), beams, surveys);
    check_surveys<Tone>("tones", simulated_header(16, 1 << 15), beams, surveys);
  }
}

}  // namespace

TEST_CASE("interference in all beams is vetoed, and signals in one or three stay", "[backend][beams]") {
  check_both_searches(1);
}

TEST_CASE("the same holds over ten surveys", "[.surveys]") { check_both_searches(10); }

}  // namespace beamsift::test
