#include <array>
#include <functional>
#include <numbers>

#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"

namespace beamsift::test {
namespace {

const Range kBand{0, 256};

// For three seconds: broadband impulses, long ones, some in part of the band, and blips.
void add_storm(Frame& frame, Index first) {
  Random random(1);
  const auto moment = [&](Index width) { return Range{0, width}.shifted(first + random.integer(0, 3000)); };
  for (int i = 0; i < 150; ++i) raise(frame, {moment(random.integer(1, 3)), kBand}, random.real(0.5, 10));
  for (int i = 0; i < 8; ++i) raise(frame, {moment(random.integer(20, 40)), kBand}, random.real(0.3, 2));
  for (int i = 0; i < 30; ++i)
    raise(frame, {moment(2), Range{0, 100}.shifted(random.integer(0, 156))}, random.real(1, 5));
  for (int i = 0; i < 60; ++i)
    raise(frame, {moment(3), Range{0, 2}.shifted(random.integer(0, 254))}, random.real(10, 60));
}

}  // namespace

TEST_CASE("a burst of DM 900 is found in an RFI storm, whatever the budget", "[backend]") {
  const PulseScene scene{pulse_header(14), 1, {{5, 900, 25, 0.005}}};
  Frame frame = pulse_frame(scene);
  add_storm(frame, 5500);
  for (const Index budget : {1024, 64}) {
    const Found found = search_pulses(frame, {.pulse = {.dm_max = 1000, .max_seeds = budget}});
    CAPTURE(budget, found.outcome.dropped);
    const Candidate candidate = candidate_of(found, scene.header, scene.pulses[0]);
    CHECK(candidate.verdict == Verdict::candidate);
    CHECK(candidate.snr > 15);
    std::vector<Candidate> candidates;
    std::ranges::copy_if(found.candidates, std::back_inserter(candidates),
                         [](const Candidate& any) { return any.verdict == Verdict::candidate; });
    CAPTURE(candidates, found.candidates.size());
    if (budget == 64) CHECK(found.outcome.dropped > 0);
    if (budget > 64) CHECK(candidates.size() == 1);
  }
}

TEST_CASE("one bright packet may have more ghosts than a chunk's budget, and no seed is dropped",
          "[backend]") {
  const PulseScene scene{pulse_header(10), 2, {{4, 500, 15, 0.005}}};
  Frame frame = pulse_frame(scene);
  raise(frame, {{5000, 5020}, {100, 110}}, 30);
  const auto search = [&](Index budget) {
    return search_pulses(frame, {.pulse = {.dm_max = 1000, .clean = false, .max_seeds = budget}});
  };
  // With an eighth of the budget, what a beam can save up is one chunk's share of the whole.
  CHECK(search(16).outcome.dropped > 0);
  const Found found = search(128);
  CHECK(found.outcome.dropped == 0);
  CHECK(candidate_of(found, scene.header, scene.pulses[0]).verdict == Verdict::candidate);
}

TEST_CASE("bursts are found among bright impulses of any width and colour", "[backend]") {
  PulseScene scene{pulse_header(20), 13};
  for (int i = 0; i < 4; ++i) scene.pulses.push_back({2 + 4.1 * i, 150.0 + 250 * i, 25, 0.004});
  for (const double sigmas : {1.0, 10.0, 300.0}) {
    Frame frame = pulse_frame(scene);
    Random random(13);
    for (Index first = 100; first < 19800; first += random.integer(40, 160)) {
      const Range times{first, first + random.integer(1, 12)};
      for (Index eighth = 0; eighth < 8; ++eighth)
        raise(frame, {times, Range{eighth, eighth + 1}.scaled(32)}, sigmas * std::exp(random.normal()));
    }
    const Found found = search_pulses(frame);
    CAPTURE(sigmas, found.outcome.samples.flagged_fraction());
    CHECK(candidates_in(found) == 4);
    for (const DispersedPulse& pulse : scene.pulses) CHECK(candidate_of(found, scene.header, pulse).snr > 19);
  }
}

TEST_CASE("broadband impulses are removed, and with cleaning off they are logged as rfi",
          "[backend][kernel]") {
  const PulseScene scene{pulse_header(3, 64), 2, {{0.8, 200, 20, 0.004}}};
  Frame frame = pulse_frame(scene);
  for (Index i = 0; i < 8; ++i) raise(frame, {Range{0, 1 + i % 4}.shifted(500 + 200 * i), {0, 64}}, 8);
  const Found cleaned = search_pulses(frame, {.pulse = {.dm_max = 300}});
  CHECK(cleaned.candidates.size() == 1);
  CHECK_THAT(candidate_of(cleaned, scene.header, scene.pulses[0]).snr, near(20, 3));
  CHECK(cleaned.outcome.samples.flagged_fraction() > 20 / 3000.0);
  CHECK(cleaned.outcome.samples.flagged_fraction() < 0.03);

  const Found raw = search_pulses(frame, {.pulse = {.dm_max = 300, .clean = false}});
  CAPTURE(raw.candidates);
  CHECK(raw.candidates.size() == 9);
  CHECK(candidates_in(raw) == 1);
  CHECK(raw.outcome.samples.flagged_fraction() == 0);
  for (const Candidate& candidate : raw.candidates)
    CHECK((candidate.verdict == Verdict::candidate || candidate.reason.starts_with("low DM")));
}

TEST_CASE("an impulse that cleaning removes from one beam is not found again in the beams' mean",
          "[backend][beams]") {
  // The impulses have S/N 40 in the first beam, and 4 in each of the others, which is 13 in their mean.
  const Header header = pulse_header(4, 64);
  const DispersedPulse faint{1.5, 200, 5, 0.004};
  std::vector<Frame> frames;
  for (std::uint64_t beam = 0; beam < 12; ++beam) {
    Frame& frame = frames.emplace_back(pulse_frame({header, beam + 1, {faint}}));
    for (Index time = 150; time < 3800; time += 200)
      raise(frame, {{time, time + 1}, {0, 64}}, beam == 0 ? 5 : 0.5);
  }
  std::vector<Source*> beams;
  beams.reserve(frames.size());
  for (Frame& frame : frames) beams.push_back(&frame);
  const Found found = search_pulses(beams, {.pulse = {.dm_max = 300}});
  CAPTURE(found.candidates);
  CHECK(found.candidates.size() == 1);
  CHECK(candidate_of(found, header, faint).beam == kBeamMean);
}

TEST_CASE("a packet in many beams is removed the first time, and one in a few is fitted",
          "[backend][beams]") {
  const Header header = pulse_header(3, 64);
  std::vector<Frame> frames;
  for (std::uint64_t beam = 0; beam < 12; ++beam) {
    Frame& frame = frames.emplace_back(pulse_frame({header, beam + 1}));
    raise(frame, {{700, 712}, {10, 14}}, 5);
    if (beam < 3) raise(frame, {{1800, 1812}, {30, 34}}, 5);
  }
  std::vector<Source*> beams;
  beams.reserve(frames.size());
  for (Frame& frame : frames) beams.push_back(&frame);
  for (const Index scratch_bytes : {Index{1}, 512 * kMebibyte}) {
    const Found found = search_pulses(beams, {.pulse = {.dm_max = 300}, .scratch_bytes = scratch_bytes});
    CAPTURE(scratch_bytes, found.candidates);
    REQUIRE(found.candidates.size() == 1);
    CHECK(found.candidates[0].beams.size() == 3);
    CHECK(found.outcome.samples.flagged >= Index{12} * 48);
  }
  const Found alone = search_pulses(beams, {.pulse = {.dm_max = 300}, .beams = {.coincidence = false}});
  CHECK(alone.candidates.size() == 2);
}

TEST_CASE("a packet across a chunk's edge is removed if it is in many beams, and a burst there is not",
          "[backend][beams][kernel]") {
  const Header header = pulse_header(22, 64);
  const PulseSettings settings{.dm_max = 300};
  const Index chunk = PulsePlan(header, 12, settings, {}).chunk;
  // These are in the top of the band as the chunk ends, where they look like the packets that recur there.
  PulseScene scene{header, 1};
  for (Index edge = 4; edge < 20; ++edge)
    scene.pulses.push_back({static_cast<double>(edge * chunk - edge % 4 * 3) * 1e-3,
                            10.0 * static_cast<double>(edge), edge % 3 == 0 ? 200.0 : 25.0, 0.008});
  std::vector<Frame> frames;
  std::vector<Source*> beams;
  frames.reserve(12);
  for (std::uint64_t beam = 0; beam < 12; ++beam) {
    Frame& frame = frames.emplace_back(pulse_frame(beam == 0 ? scene : PulseScene{header, beam + 1}));
    for (Index first = 300; first < 2 * chunk; first += chunk / 4)
      raise(frame, {{first, first + 8}, {0, 6}}, 5);
    raise(frame, {{3 * chunk - 6, 3 * chunk + 6}, {30, 34}}, 5);
    beams.push_back(&frame);
  }
  const Found found = search_pulses(beams, {.pulse = settings});
  CAPTURE(found.candidates);
  CHECK(found.candidates.size() == scene.pulses.size());
  for (const DispersedPulse& pulse : scene.pulses) {
    const Candidate candidate = candidate_of(found, header, pulse);
    CHECK(candidate.verdict == Verdict::candidate);
    CHECK(candidate.valid_fraction > 0.99);
  }
}

TEST_CASE("an impulse that cleaning removed from the fainter beams still vetoes the brightest", "[backend]") {
  const Header header = pulse_header(6, 64);
  Random random(9);
  std::vector<Frame> frames;
  for (std::uint64_t beam = 0; beam < 16; ++beam) {
    // Only the first beam is bright enough to show the sweep.
    PulseScene scene{header, beam + 1};
    for (int i = 0; i < 4; ++i)
      scene.pulses.push_back({1.3 + 1.05 * i, 2.6, beam == 0 ? 30 : random.real(8, 11), 0.02});
    frames.push_back(pulse_frame(scene));
  }
  std::vector<Source*> beams;
  beams.reserve(frames.size());
  for (Frame& frame : frames) beams.push_back(&frame);
  const Found found = search_pulses(beams, {.pulse = {.dm_max = 100}, .beams = {.cancel = false}});
  CAPTURE(found.candidates);
  REQUIRE(found.outcome.samples.flagged > 0);
  CHECK(std::ranges::count(found.candidates, Reason::other_beams, &Candidate::reason_code) >= 2);
  CHECK(candidates_in(found) == 0);
}

TEST_CASE("a packet that is in many beams only as a source's sidelobes would be is fitted",
          "[backend][beams]") {
  const Header header = pulse_header(3, 64);
  std::vector<Frame> frames;
  for (std::uint64_t beam = 0; beam < 12; ++beam)
    raise(frames.emplace_back(pulse_frame({header, beam + 1})), {{700, 712}, {10, 11}}, beam == 5 ? 50 : 4);
  std::vector<Source*> beams;
  beams.reserve(frames.size());
  for (Frame& frame : frames) beams.push_back(&frame);
  const Found found = search_pulses(beams, {.pulse = {.dm_max = 300}});
  CAPTURE(found.candidates);
  CHECK(found.outcome.samples.flagged == 0);
  REQUIRE(found.candidates.size() == 1);
  CHECK(found.candidates[0].beam == 5);
}

TEST_CASE("impulse removal takes nothing from a burst of DM 5, of any width", "[backend]") {
  PulseScene scene{pulse_header(12), 8};
  for (int i = 0; i < 21; ++i)
    scene.pulses.push_back({1 + 0.5 * i, 5, 15.0 * (1 + i % 3 * 4), 0.001 * (1 << i / 3)});
  const Found found = search_pulses(scene, {.pulse = {.dm_max = 50}});
  CHECK(found.outcome.samples.flagged_fraction() < 1e-3);
  CHECK(score(std::vector{scene}, found.candidates).found == 21);
  CHECK(found.candidates.size() == 21);
}

TEST_CASE("undispersed and narrowband interference get one candidate each, with the reason", "[backend]") {
  Frame frame = pulse_frame({pulse_header(14), 3});
  raise(frame, {{3000, 3120}, kBand}, 1);
  raise(frame, {{6000, 6100}, {30, 130}}, 0.5);
  raise(frame, {{9000, 9004}, {77, 78}}, 60);
  raise(frame, {{11000, 11100}, {200, 203}}, 5);
  const Found found = search_pulses(frame);
  CAPTURE(found.candidates);
  REQUIRE(found.candidates.size() == 4);
  CHECK(candidates_in(found) == 0);
  for (int i = 0; i < 4; ++i) CHECK(found.candidates[i].reason.starts_with(i < 2 ? "low DM" : "narrowband"));
}

TEST_CASE("restless channels are flagged, and cost a burst only their share", "[backend]") {
  const PulseScene scene{pulse_header(16), 4, {{8, 300, 25, 0.04}}};
  Frame frame = pulse_frame(scene);
  Random random(4);
  for (Index channel = 5; channel < 256; channel += 16) {
    for (Index first = 0; first < 16000; first += 50)
      raise(frame, {{first, first + 50}, {channel, channel + 1}}, random.real(-2, 2));
  }
  const Found found = search_pulses(frame);
  CAPTURE(found.candidates);
  CHECK(found.candidates.size() == 1);
  CHECK_THAT(candidate_of(found, scene.header, scene.pulses[0]).snr, near(24.2, 3));
  CHECK_THAT(found.outcome.samples.flagged_fraction(), near(1 / 16.0, 0.005));
}

TEST_CASE("masked channels are left out", "[backend]") {
  const PulseScene scene{pulse_header(8), 5, {{3, 300, 30, 0.004}}};
  Frame frame = pulse_frame(scene);
  raise(frame, {{1000, 1004}, {64, 128}}, 20);
  const Found found = search_pulses(frame, {.masks = {{Mask::Unit::channels, 64, 127}}});
  CHECK(found.candidates.size() == 1);
  const Candidate candidate = candidate_of(found, scene.header, scene.pulses[0]);
  CHECK_THAT(candidate.snr, near(30 * std::sqrt(0.75), 3));
  CHECK_THAT(candidate.valid_fraction, near(0.75, 0.01));
  CHECK(found.outcome.holes.empty());
}

TEST_CASE("gain that slopes across the band, drifts and jumps costs little and gives no candidate",
          "[backend]") {
  PulseScene scene{pulse_header(60), 6};
  for (int i = 0; i < 10; ++i)
    scene.pulses.push_back({6 + 4.0 * i, 60.0 + 90 * i, 25, i % 2 == 0 ? 0.002 : 0.02});
  Frame frame = pulse_frame(scene);
  // The noise is 1.2% of the power, so the drift is tens of deviations.
  for (Index spectrum = 0; spectrum < 60000; ++spectrum) {
    const double along = static_cast<double>(spectrum) / 60000;
    const double gain = (1 + 0.3 * along + 0.02 * std::sin(2 * std::numbers::pi * along)) *
                        (spectrum > 53900 ? 1.5 : 1) * (spectrum > 48500 ? 1.2 : 1) *
                        (spectrum > 57000 ? 0.9 : 1);
    for (Index channel = 0; channel < 256; ++channel)
      frame.at(spectrum, channel) *= static_cast<float>(1e9 * gain * (1 + static_cast<double>(channel) / 20));
  }
  const Found found = search_pulses(frame);
  CAPTURE(found.candidates);
  CHECK(candidates_in(found) == 10);
  for (const DispersedPulse& pulse : scene.pulses)
    CHECK_THAT(candidate_of(found, scene.header, pulse).snr,
               pulse.width_s < 0.01 ? near(25, 3) : near(23, 4));
}

TEST_CASE("hum and noise diodes are subtracted, and cost bursts little", "[backend][kernel]") {
  const PulseScene scene{pulse_header(5, 64), 9, {{1.3, 100, 25, 0.004}, {3.1, 180, 25, 0.002}}};
  const PulseSearch how{.pulse = {.dm_max = 200}};
  const Found quiet = search_pulses(scene, how);
  const auto square = [](Index period, double sigmas) {
    return [=](Index spectrum) { return 2 * (spectrum % period) < period ? sigmas : 0; };
  };
  const auto hum = [](Index spectrum) {
    return std::sin(0.1 * std::numbers::pi * static_cast<double>(spectrum));
  };
  for (const std::function<double(Index)>& wave :
       std::array<std::function<double(Index)>, 3>{hum, square(40, 3), square(1000, 5)}) {
    Frame frame = pulse_frame(scene);
    for (Index spectrum = 0; spectrum < 5000; ++spectrum) {
      for (Index channel = 0; channel < 64; ++channel)
        raise(frame, {{spectrum, spectrum + 1}, {channel, channel + 1}},
              wave(spectrum) * (1 + static_cast<double>(channel) / 100));
    }
    const Found found = search_pulses(frame, how);
    CAPTURE(wave(1), found.candidates, quiet.candidates);
    CHECK(candidates_in(found) == 2);
    CHECK(found.outcome.samples.zero_dm_fraction() > 0.95);
    for (const DispersedPulse& pulse : scene.pulses)
      CHECK_THAT(candidate_of(found, scene.header, pulse).snr / candidate_of(quiet, scene.header, pulse).snr,
                 near(0.96, 0.06));
  }
}

TEST_CASE("a rise in the noise with none in the mean gives no candidate", "[backend]") {
  Frame frame = pulse_frame({pulse_header(12), 10});
  const auto roughen = [&](Region region, float factor) {
    for (Index spectrum = region.spectra.begin; spectrum < region.spectra.end; ++spectrum) {
      for (Index channel = region.channels.begin; channel < region.channels.end; ++channel)
        frame.at(spectrum, channel) = 1 + factor * (frame.at(spectrum, channel) - 1);
    }
  };
  roughen({{3000, 3200}, kBand}, 2);
  roughen({{5000, 5200}, {0, 128}}, 4);
  roughen({{9000, 12000}, kBand}, 3);
  const Found found = search_pulses(frame);
  CAPTURE(found.candidates);
  CHECK(found.candidates.empty());
}

TEST_CASE("a bright pulsar keeps its S/N, and hides no burst", "[backend]") {
  PulseScene scene{pulse_header(10), 11, {{4.3, 800, 30, 0.004}}};
  for (int i = 0; i < 100; ++i) scene.pulses.push_back({0.2 + 0.089 * i, 18, 300, 0.002});
  const Found found = search_pulses(scene);
  const Recovery recovery = score(std::vector{scene}, found.candidates);
  CHECK(candidate_of(found, scene.header, scene.pulses[0]).snr > 22);
  CHECK((recovery.found == 101 && recovery.other_records == 0));
  CHECK_THAT(recovery.mean_kept, near(1, 0.07));
  CHECK(found.outcome.samples.zero_dm_fraction() == 0);
}

TEST_CASE("one hot sample is one candidate", "[backend]") {
  Frame frame = pulse_frame({pulse_header(10), 12});
  for (Index i = 0; i < 20; ++i)
    raise(frame, {Range{0, 1}.shifted(500 + 450 * i), Range{0, 1}.shifted(7 + 12 * i)}, 200);
  const Found found = search_pulses(frame);
  CAPTURE(found.candidates);
  CHECK(found.candidates.size() == 20);
  CHECK(candidates_in(found) == 0);
}

TEST_CASE("red noise gives no candidate, and hides no narrow burst", "[backend]") {
  const PulseScene scene{pulse_header(40), 7, {{10, 40, 20, 0.002}, {25, 700, 20, 0.002}}};
  Frame frame = pulse_frame(scene);
  Random random(7);
  double baseline = 0;
  // Common to the band, and at DM 0 and 128 ms over six times the white noise.
  for (Index spectrum = 0; spectrum < 40000; ++spectrum) {
    baseline = 0.99 * baseline + 0.006 * random.normal();
    raise(frame, {{spectrum, spectrum + 1}, kBand}, baseline);
  }
  const Found found = search_pulses(frame);
  CAPTURE(found.candidates);
  CHECK(found.candidates.size() == 2);
  CHECK(found.outcome.dropped == 0);
  for (const DispersedPulse& pulse : scene.pulses) CHECK(candidate_of(found, scene.header, pulse).snr > 14);
}

}  // namespace beamsift::test
