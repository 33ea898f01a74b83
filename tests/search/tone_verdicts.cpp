// The evidence behind the drift search's verdicts, the error of its drifts, and its groups.

#include <numbers>
#include <set>

#include "tests/support/catch.hpp"
#include "tests/support/frame.hpp"

namespace beamsift::test {
namespace {

constexpr double kGbtSigma = 0.099;

Scene gbt_scene(Index channels, std::uint64_t seed) {
  return {.header = simulated_header(16, channels), .seed = seed};
}

// Adds a tone as an FFT's channels see it, which crosses so many channels in the window.
void add_fading(Frame& frame, double channel, double crossed, double snr, const std::vector<double>& powers) {
  const auto share = [&](Index row, Index c) {
    const double phase =
        std::numbers::pi * (static_cast<double>(c) - channel - crossed * static_cast<double>(row) / 15);
    return powers[row] * std::pow(std::sin(phase) / phase, 2);
  };
  const Range near = Range{0, 1}.shifted(std::llround(channel)).widened(25);
  double squares = 0;
  for (Index row = 0; row < 16; ++row) {
    for (Index c = near.begin; c < near.end; ++c) squares += std::pow(share(row, c), 2);
  }
  for (Index row = 0; row < 16; ++row) {
    for (Index c = near.begin; c < near.end; ++c)
      frame.at(row, c) += static_cast<float>(kGbtSigma * snr * share(row, c) / std::sqrt(squares));
  }
}

// How many of the places have a candidate with the verdict `candidate` within 20 channels.
Index places_found(const Found& found, const Header& header, const std::vector<double>& places) {
  return std::ranges::count_if(places, [&](double place) {
    return std::ranges::any_of(found.candidates, [&](const Candidate& candidate) {
      return candidate.is_candidate() && std::abs(header.channel_at(candidate.frequency_mhz) - place) < 20;
    });
  });
}

std::set<std::string> groups_of(const Found& found) {
  std::set<std::string> groups;
  for (const Candidate& candidate : found.candidates) groups.insert(candidate.group);
  return groups;
}

}  // namespace

TEST_CASE("a tone that fades is judged by its drift, however bright it is", "[backend]") {
  Random random(80);
  for (const int fading : {0, 1, 2}) {
    for (const double snr : {100.0, 5000.0}) {
      CAPTURE(fading, snr);
      Frame frame(gbt_scene(65536, 81 + fading));
      std::array<std::vector<double>, 2> places;  // of those that stand still, and of those that drift
      for (int i = 0; i < 100; ++i) {
        std::vector<double> powers;
        for (int row = 0; row < 16; ++row) {
          const bool on = row % 15 == 0 || random.chance(0.5);
          powers.push_back(fading == 0   ? (on ? 1 : 0)
                           : fading == 1 ? -std::log(random.real(1e-9, 1))
                                         : 0.1 + 0.06 * row);
        }
        add_fading(frame, places[i % 2].emplace_back(300 + 650 * i + random.real(0, 1)),
                   i % 2 * (i % 4 == 1 ? 1 : 4), snr, powers);
      }
      const Found found = search(frame);
      CHECK(places_found(found, frame.header(), places[0]) <= 1);
      CHECK(places_found(found, frame.header(), places[1]) >= 48);
      for (const Candidate& candidate : found.candidates)
        CHECK(candidate.is_candidate() == (candidate.evidence >= 0));
    }
  }
}

TEST_CASE("an oscillator that creeps by a tenth of a channel has no drift, however bright", "[backend]") {
  Frame frame(gbt_scene(32768, 84));
  for (int i = 0; i < 20; ++i)
    add_fading(frame, 800 + 1500.05 * i + 0.01, 0.1, 1e4, std::vector<double>(16, 1));
  const Found found = search(frame);
  CHECK(found.candidates.size() >= 20);
  CHECK(std::ranges::none_of(found.candidates, &Candidate::is_candidate));
}

TEST_CASE("more S/N gives more evidence for a drift", "[backend]") {
  Scene scene = gbt_scene(32768, 85);
  for (const double rate : {0.15, 8.0}) {
    for (const double snr : {15.0, 150.0, 1500.0})
      scene.tones.push_back(
          tone_at(scene.header, 3000.3 + 4000 * static_cast<double>(scene.tones.size()), rate, snr));
  }
  const Found found = search(scene);
  for (std::size_t i = 0; i < scene.tones.size(); ++i) {
    const double weaker = i % 3 == 0 ? 0 : candidate_of(found, scene.header, scene.tones[i - 1]).evidence;
    CHECK(candidate_of(found, scene.header, scene.tones[i]).evidence > 2 * weaker);
  }
}

TEST_CASE("the logged error of a drift is its scatter, to a factor of two", "[backend]") {
  Random random(86);
  for (const auto& [rate, snr] :
       {std::pair(1.5, 15.0), std::pair(6.0, 20.0), std::pair(6.0, 40.0), std::pair(25.0, 15.0)}) {
    CAPTURE(rate, snr);
    Scene scene = gbt_scene(65536, 87);
    for (int i = 0; i < 60; ++i)
      scene.tones.push_back(
          tone_at(scene.header, 1000 * i + random.real(500, 501), rate * random.real(0.8, 1.2), snr));
    const Found found = search(scene);
    double squares = 0;
    for (const Tone& tone : scene.tones) {
      const ToneValues fitted = tone_of(candidate_of(found, scene.header, tone));
      squares += std::pow((fitted.drift_hz_s - tone.drift_hz_s) / fitted.drift_error_hz_s, 2) / 60;
    }
    CHECK((squares > 0.25 && squares < 4));
  }
}

TEST_CASE("transmitters that fade, are keyed or hop give no candidate", "[backend][kernel]") {
  Random random(88);
  for (const int kind : {0, 1, 2}) {
    CAPTURE(kind);
    Frame frame(gbt_scene(32768, 89 + kind));
    for (Index place = 4000; place < 30000; place += 6400) {
      for (Index row = 0; row < 16 && kind < 2; ++row) {
        const double power = kind == 0 ? -30 * std::log(random.real(1e-9, 1)) : 30;
        for (Index c = -3000; c < 3000; ++c) {
          const double phase = std::numbers::pi * (static_cast<double>(c) + 0.5) / 430;
          const double shape = kind == 1 ? std::pow(std::sin(phase) / phase, 2) : std::abs(c) < 500 ? 1 : 0;
          frame.at(row, place + c) *= static_cast<float>(1 + power * shape);
        }
      }
      for (int hop = 0; hop < 10 && kind == 2; ++hop) {
        float* first = &frame.at(random.integer(0, 15), place + random.integer(-1000, 1000));
        std::for_each(first, first + 50, [](float& sample) { sample += 1; });
      }
    }
    const Found found = search(frame);
    CHECK(std::ranges::none_of(found.candidates, &Candidate::is_candidate));
    if (kind == 2) CHECK(found.candidates.size() >= 45);
    CHECK(groups_of(found).size() <= 7);
  }
}

TEST_CASE("a signal wider than the widest filter is a candidate if it drifts", "[backend]") {
  Frame frame(gbt_scene(65536, 92));
  for (Index row = 0; row < 16; ++row) {
    for (Index c = 29000; c < 31000; ++c)
      frame.at(row, c) += static_cast<float>(
          0.4 * std::exp(-0.5 * std::pow(static_cast<double>(c - 30000 - 6 * row) / 170, 2)));
  }
  const Found found = search(frame);
  CAPTURE(found.candidates);
  REQUIRE_FALSE(found.candidates.empty());
  CHECK((found.candidates[0].is_candidate() && found.candidates[0].snr > 200));
  CHECK_THAT(
      tone_of(found.candidates[0]).drift_hz_s,
      near(tone_at(frame.header(), 0, 6, 0).drift_hz_s, 3.5 * tone_of(found.candidates[0]).drift_error_hz_s));
  CHECK(groups_of(found).size() == 1);
}

TEST_CASE("in the barycentre's frame a tone need not drift", "[backend]") {
  Scene scene = gbt_scene(8192, 93);
  scene.header.barycentric = true;
  scene.tones = {tone_at(scene.header, 3000.3, 0, 50)};
  const Candidate beacon = candidate_of(search(scene), scene.header, scene.tones[0]);
  CHECK((beacon.is_candidate() && beacon.evidence > 0 && tone_of(beacon).drift_hz_s == 0));
}

TEST_CASE("a comb is one group, and so is a carrier with its sidebands", "[backend]") {
  Random random(94);
  for (const double spacing : {23.7, 358.0}) {
    CAPTURE(spacing);
    Scene scene = gbt_scene(131072, 95);
    // The teeth fade at random, and toward the ends only a few pass the threshold.
    for (int i = -100; i <= 100; ++i) {
      const double snr = -200 * std::log(random.real(1e-9, 1)) * std::exp(-i * i / 2500.0);
      scene.tones.push_back(tone_at(scene.header, 50000 + spacing * i, 3.9, snr));
    }
    const Tone crossing = tone_at(scene.header, 50100, -2, 30);
    const Tone parallel = tone_at(scene.header, 125000, 3.9, 30);
    const Tone carrier = tone_at(scene.header, 105000, 2.5, 500);
    scene.tones.insert(scene.tones.end(),
                       {crossing, parallel, carrier, tone_at(scene.header, 105000 - 8053, 2.5, 20),
                        tone_at(scene.header, 105000 + 8053, 2.5, 20)});
    const Found found = search(scene, {.buffer = {.tile_channels = 32768}});
    CAPTURE(found.candidates);
    const auto members = [&](const Tone& tone) {
      const Candidate strongest = candidate_of(found, scene.header, tone);
      CHECK(strongest.group == strongest.id);
      return std::ranges::count(found.candidates, strongest.group, &Candidate::group);
    };
    CHECK(found.candidates.size() > 100);
    CHECK((members(crossing) == 1 && members(parallel) == 1 && members(carrier) == 3));
    CHECK(groups_of(found).size() == 4);
  }
}

TEST_CASE("unrelated tones keep their own groups, and a group keeps its name through the windows",
          "[backend]") {
  Scene scene = gbt_scene(262144, 96);
  scene.tones = random_tones(scene.header, {0, 262144}, 200, 4, 30, 97);
  const Found crowded = search(scene);
  CHECK(100 * groups_of(crowded).size() >= 97 * crowded.candidates.size());

  Scene pair{.header = simulated_header(60, 8192), .seed = 98};
  pair.tones = {tone_at(pair.header, 3000, 2, 60), tone_at(pair.header, 3020, 2, 60)};
  const Found found = search(pair);
  CHECK((found.candidates.size() == 10 && groups_of(found).size() == 1));
}

}  // namespace beamsift::test
