// The drift search in bands that a cubic cannot follow.

#include <numbers>

#include "tests/support/catch.hpp"
#include "tests/support/frame.hpp"

namespace beamsift::test {
namespace {

// The scene's samples, each times gain(spectrum, channel).
template <class Gain>
Frame shaped_frame(const Scene& scene, const Gain& gain) {
  Frame frame(scene);
  for (Index row = 0; row < scene.header.spectra; ++row) {
    for (Index c = 0; c < scene.header.channels; ++c) frame.at(row, c) *= static_cast<float>(gain(row, c));
  }
  return frame;
}

// Each tone has one candidate at its full S/N, and nothing else is logged.
void check_only_tones(const Found& found, const Scene& scene) {
  CHECK(found.candidates.size() == scene.tones.size());
  for (const Tone& tone : scene.tones) {
    const Candidate candidate = candidate_of(found, scene.header, tone);
    CHECK(candidate.is_candidate());
    CHECK_THAT(candidate.snr, near(tone.snr, 4));
  }
}

// The power across a coarse channel: a half at its edges, a ripple of 0.4%, and a gain of its own.
double scallop_gain(Index channel, Index size) {
  const double place = (static_cast<double>(channel % size) + 0.5) / static_cast<double>(size);
  const double edge = std::min(place, 1 - place) / 0.06;
  return (1 + 0.3 * std::sin(floor_div(channel, size))) * (1 - 0.5 * std::exp(-edge * edge)) *
         (1 + 0.004 * std::cos(24 * std::numbers::pi * place));
}

}  // namespace

TEST_CASE("tones beside and inside a band of noise keep their local S/N, in any tiles", "[backend][kernel]") {
  for (const auto& [width, power] : {std::pair(20000, 30.0), std::pair(1500, 0.5), std::pair(5000, 1e4)}) {
    CAPTURE(width, power);
    Scene scene{.header = simulated_header(16, 65536), .seed = 100};
    const Range band = Range{0, width}.shifted(21003);
    for (const Index channel :
         {band.begin - 100, band.begin + 70, band.begin + width / 2, band.end - 100, band.end + 70})
      scene.tones.push_back(tone_at(scene.header, static_cast<double>(channel), 2, 20));
    const double raised = 1 + power;
    const Frame frame = shaped_frame(scene, [&](Index row, Index c) {
      return (band.contains(c) ? raised : 1) * (1 + 0.02 * static_cast<double>(row));
    });
    const Found found = search(frame);
    check_only_tones(found, scene);
    const Found tiled = search(frame, {.buffer = {.tile_channels = 3072}});
    CHECK(std::ranges::equal(found.candidates, tiled.candidates, {}, &Candidate::snr, &Candidate::snr));
  }
}

TEST_CASE("so do those of a band whose power varies from spectrum to spectrum", "[backend][kernel]") {
  Random random(105);
  for (const Index width : {1200, 20000}) {
    CAPTURE(width);
    Scene scene{.header = simulated_header(16, 65536), .seed = 106};
    const Range band = Range{0, width}.shifted(21003);
    for (const Index channel : {band.begin - 100, band.begin + 70, band.end - 100, band.end + 70})
      scene.tones.push_back(tone_at(scene.header, static_cast<double>(channel), 2, 20));
    std::vector<double> raised(16);
    for (double& power : raised) power = 1 - 30 * std::log(random.real(1e-9, 1));
    check_only_tones(
        search(shaped_frame(scene, [&](Index row, Index c) { return band.contains(c) ? raised[row] : 1; })),
        scene);
  }
}

TEST_CASE("a receiver's sharp passband gives no candidate", "[backend]") {
  Scene scene{.header = simulated_header(32, 4096, 5.86, 2), .seed = 101};
  scene.tones = {tone_at(scene.header, 330, 1, 20), tone_at(scene.header, 2000, -1, 20)};
  const auto passband = [](Index /*row*/, Index c) {
    return 1e-3 + 1 / (1 + std::exp((std::abs(static_cast<double>(c) - 2050) - 1850) / 12));
  };
  const Found found = search(shaped_frame(scene, passband));
  CHECK(std::ranges::count_if(found.candidates, &Candidate::is_candidate) == 2);
  for (const Tone& tone : scene.tones) CHECK_THAT(candidate_of(found, scene.header, tone).snr, near(20, 4));
}

TEST_CASE("the scallop of the 2.9 kHz product gives no candidate, whole or in a piece", "[backend]") {
  for (const Range piece : {Range{0, 6144}, Range{333, 5001}, Range{700, 1400}}) {
    CAPTURE(piece.begin, piece.end);
    Scene scene{.header = simulated_header(279, piece.size(), 2861.02294921875, 1.073741824), .seed = 102};
    scene.header.first_channel_mhz = scene.header.frequency_mhz(static_cast<double>(piece.begin));
    for (Index channel = 50; channel < piece.size() - 10; channel += 247)
      scene.tones.push_back(tone_at(scene.header, static_cast<double>(channel), 0.012, 20));
    const Frame frame = shaped_frame(scene, [&](Index /*row*/, Index c) {
      return scallop_gain(piece.begin + c, 1024) * ((piece.begin + c) % 1024 == 512 ? 3 : 1);
    });
    check_only_tones(search(frame, {.drift = {.max_rate_hz_s = 50}}), scene);
  }
}

TEST_CASE("nor does that of the 366 kHz product, or the seam in a piece of the 3 Hz product", "[backend]") {
  Scene coarse{.header = simulated_header(256, 1003, 366210.9375, 0.000349525), .seed = 103};
  coarse.tones = {tone_at(coarse.header, 400, 0.2, 20)};
  const Frame scalloped = shaped_frame(coarse, [](Index /*row*/, Index c) { return scallop_gain(c + 3, 8); });
  check_only_tones(search(scalloped, {.drift = {.max_rate_hz_s = 3e8}}), coarse);

  constexpr Index kFirst = (1 << 20) - 20011;
  Scene fine{.header = simulated_header(16, 50000), .seed = 104};
  fine.header.first_channel_mhz = fine.header.frequency_mhz(kFirst);
  fine.tones = {tone_at(fine.header, 19900, 2, 20), tone_at(fine.header, 20100, -2, 20)};
  check_only_tones(
      search(shaped_frame(fine, [](Index /*row*/, Index c) { return scallop_gain(kFirst + c, 1 << 20); })),
      fine);
}

}  // namespace beamsift::test
