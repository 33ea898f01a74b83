// Signals and data that are less tidy than a steady tone in steady noise.

#include "tests/support/catch.hpp"
#include "tests/support/frame.hpp"

namespace beamsift::test {
namespace {

// A sigma of the simulated GBT noise.
constexpr float kSigma = 0.099F;

Scene gbt(std::uint64_t seed) { return {.header = simulated_header(16, 32768), .seed = seed}; }

void add(Frame& frame, Region region, float sigmas) {
  for (Index row = region.spectra.begin; row < region.spectra.end; ++row) {
    for (Index c = region.channels.begin; c < region.channels.end; ++c) frame.at(row, c) += sigmas * kSigma;
  }
}

}  // namespace

TEST_CASE("a tone that lies on a wide signal is a candidate of its own", "[backend][kernel]") {
  for (const auto& [width, snr, rate] : {std::tuple(30.0, 40.0, 1.0), std::tuple(100.0, 40.0, -3.0),
                                         std::tuple(200.0, 30.0, 5.0), std::tuple(200.0, 150.0, 0.4)}) {
    CAPTURE(width, snr, rate);
    Scene scene = gbt(60);
    scene.tones = {tone_at(scene.header, 16000, 0, snr, width),
                   tone_at(scene.header, 16000 - 7.5 * rate, rate, 25)};
    const Found found = search(scene);
    REQUIRE(found.candidates.size() == 2);
    const Candidate narrow = candidate_of(found, scene.header, scene.tones[1]);
    CHECK(narrow.verdict == Verdict::candidate);
    CHECK(narrow.snr > 17);
  }
}

TEST_CASE("a bright wide burst hides a tone only while it is on", "[backend][kernel]") {
  Scene scene = gbt(61);
  scene.tones = {tone_at(scene.header, 15990, 1.5, 30)};
  Frame frame(scene);
  add(frame, {{6, 8}, {15950, 16050}}, 50);
  const Found found = search(frame);
  CHECK(found.candidates.size() == 2);
  CHECK_THAT(candidate_of(found, scene.header, scene.tones[0]).valid_fraction, near(14.0 / 16, 0.01));
}

TEST_CASE("a fixed channel that is on for a few spectra is given no drift", "[backend][kernel]") {
  Frame frame(gbt(62));
  for (Index i = 0; i < 12; ++i) {
    add(frame, {{i, i + 2 + i % 3}, {2000 + 2500 * i, 2001 + 2500 * i}}, i % 2 == 0 ? 30 : 3000);
  }
  const Found found = search(frame);
  REQUIRE(found.candidates.size() == 12);
  for (const Candidate& candidate : found.candidates) {
    const double i = (frame.header().channel_at(candidate.frequency_mhz) - 2000) / 2500;
    CHECK(candidate.reason == "zero drift");
    CHECK_THAT(tone_of(candidate).on_s.low / frame.header().spectrum_s, near(i, 1e-3));
  }
}

TEST_CASE("a drifter that is on for a few spectra keeps its drift", "[backend]") {
  const Scene scene = gbt(63);
  Frame frame(scene);
  for (Index row = 9; row < 14; ++row) add(frame, {{row, row + 1}, {5000 + 3 * row, 5003 + 3 * row}}, 20);
  const Found found = search(frame);
  REQUIRE(found.candidates.size() == 1);
  const Candidate candidate = candidate_of(found, scene.header, tone_at(scene.header, 5001, 3, 0));
  CHECK(candidate.verdict == Verdict::candidate);
  CHECK_THAT(candidate.snr, near(20 * std::sqrt(15), 4));
  CHECK_THAT(tone_of(candidate).on_s.high / scene.header.spectrum_s, near(14, 1e-9));
}

TEST_CASE("a dense stationary comb gives no candidate", "[backend]") {
  for (const Index spacing : {6, 8, 12}) {
    CAPTURE(spacing);
    Frame frame(gbt(64));
    for (Index c = 14000; c < 18000; c += spacing) add(frame, {{0, 16}, {c, c + 1}}, 25);
    const Found found = search(frame);
    CHECK_FALSE(found.candidates.empty());
    CHECK(std::ranges::count(found.candidates, Verdict::candidate, &Candidate::verdict) == 0);
    CHECK(found.outcome.dropped == 0);
  }
}

TEST_CASE("a bright smooth signal that drifts by a part of its width is a candidate", "[backend]") {
  const Scene scene = gbt(65);
  Frame frame(scene);
  for (Index row = 0; row < 16; ++row) {
    for (Index c = 15500; c < 16500; ++c) {
      frame.at(row, c) +=
          static_cast<float>(4 * std::exp(-0.5 * std::pow((c - 16000 - 0.5 * row) / 25.0, 2)));
    }
  }
  const Found found = search(frame);
  REQUIRE(found.candidates.size() == 1);
  CHECK(found.candidates[0].verdict == Verdict::candidate);
  CHECK_THAT(tone_of(found.candidates[0]).drift_hz_s,
             near(tone_at(scene.header, 0, 0.5, 0).drift_hz_s, 0.02));
}

TEST_CASE("a tone beyond the drift limit says so", "[backend]") {
  Scene scene = gbt(66);
  scene.tones = {tone_at(scene.header, 9000, 33, 100)};
  CHECK(search(scene, {.drift = {.max_rate_hz_s = 4}}).candidates.at(0).reason ==
        "drifting, perhaps faster than the limit searched");
}

TEST_CASE("different signals at one frequency in different beams stay apart", "[backend]") {
  for (const auto& [width, rate] : {std::pair(200.0, 5.0), std::pair(0.0, 0.25)}) {
    Scene first = gbt(67);
    Scene second = gbt(68);
    first.tones = {tone_at(first.header, 16000, 0, 100, width)};
    second.tones = {tone_at(first.header, 16000 - 7.5 * rate, rate, 30)};
    Frame a(first);
    Frame b(second);
    const Found found = search({&a, &b});
    REQUIRE(found.candidates.size() == 2);
    CHECK((found.candidates[1].beam == 1 && found.candidates[1].verdict == Verdict::candidate));
  }
}

TEST_CASE("channels filled with a constant are left out and recorded, wherever they start",
          "[backend][kernel]") {
  Random random(69);
  for (int round = 0; round < 12; ++round) {
    const Index begin = random.integer(5000, 15000);
    const Range filled{begin, begin + (round < 4 ? random.integer(32, 300) : random.integer(1000, 10000))};
    CAPTURE(filled.begin, filled.end);
    Scene scene = gbt(70 + round);
    scene.tones = {tone_at(scene.header, static_cast<double>(filled.end) + 150, 2, 20)};
    Frame frame(scene);
    for (Index row = 0; row < 16; ++row)
      std::fill_n(&frame.at(row, begin), filled.size(), static_cast<float>(round % 3));
    const Found found = search(frame, {.buffer = {.tile_channels = 8192}});
    CHECK(found.candidates.size() == 1);
    CHECK_THAT(candidate_of(found, scene.header, scene.tones[0]).snr, near(20, 4));
    CHECK(found.outcome.samples.valid_fraction() == 1 - static_cast<double>(filled.size()) / 32768);
    if (round < 4) continue;
    const std::vector<BeamGap> holes = found.outcome.holes.joined();
    REQUIRE(holes.size() == 1);
    CHECK(holes[0].gap.region.channels.within(filled) == holes[0].gap.region.channels);
    CHECK(holes[0].gap.region.channels.size() > filled.size() - 512);
  }
}

}  // namespace beamsift::test
