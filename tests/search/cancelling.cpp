#include <fmt/core.h>

#include "cpu/device/backend.hpp"
#include "pipeline/device/divided_backend.hpp"
#include "tests/support/array.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/several_queues.hpp"

namespace beamsift::test {
namespace {

// Bursts or tones at places of their own, for tests that treat both searches alike.
struct Probes {
  explicit Probes(bool drift, Index length = 13)
      : header(drift ? simulated_header(16, 1024 * (length + 1))
                     : pulse_header(1.5 + 0.4 * static_cast<double>(length), 64)) {}

  const char* name() const { return suits_drift_search(header) ? "tones" : "pulses"; }
  Tone tone(Index place, double snr) const {
    return tone_at(header, 1024 * static_cast<double>(place) + 700, 3, snr);
  }
  static DispersedPulse pulse(Index place, double snr) {
    return {0.5 + 0.4 * static_cast<double>(place), 150, snr, 0.004};
  }
  Pattern pattern(Index place, double snr) const {
    return suits_drift_search(header) ? pattern_of(Scene{.header = header, .tones = {tone(place, snr)}})
                                      : pattern_of(PulseScene{header, 1, {pulse(place, snr)}});
  }
  Candidate line(const Found& found, Index place) const {
    return suits_drift_search(header) ? candidate_of(found, header, tone(place, 0))
                                      : candidate_of(found, header, pulse(place, 0));
  }
  // The mean over places of the S/N, as a share of what `clean` has.
  double kept(const Found& found, const Found& clean, Index places) const {
    double sum = 0;
    for (Index place = 0; place < places; ++place) sum += line(found, place).snr / line(clean, place).snr;
    return sum / static_cast<double>(places);
  }

  Header header;
};

const BeamSettings kNoCanceller{.cancel = false};

}  // namespace

TEST_CASE("a signal keeps its S/N under noise that all beams share", "[backend][beams]") {
  constexpr Index kPlaces = 13;
  for (const Probes& probes : {Probes(false), Probes(true)}) {
    for (const Index beams : {13, 64}) {
      CAPTURE(probes.name(), beams);
      BeamArray array(probes.header, beams, 2);
      for (Index place = 0; place < kPlaces; ++place)
        array.add(place * beams / kPlaces, probes.pattern(place, 60));
      const Found clean = array.search(kNoCanceller);
      Random random(3);
      array.add_to_all(noise_pattern(probes.header, 4), 3, 0.25, random);

      const Found found = array.search();
      CHECK(candidates_in(found) == kPlaces);
      CHECK(found.outcome.cancelling.cancelled_fraction() > 0.95);
      const double kept = probes.kept(found, clean, kPlaces);
      const double mapped = probes.kept(array.search(array.mapped()), clean, kPlaces);
      const double untreated = probes.kept(array.search(kNoCanceller), clean, kPlaces);
      array.subtract_mean();
      const double less_mean =
          probes.kept(array.search({.coincidence = false, .cancel = false}), clean, kPlaces);
      fmt::print(
          "{}, {} beams, common noise: kept {:.3f}, {:.3f} with positions; {:.3f} less the mean, {:.3f} "
          "untreated\n",
          probes.name(), beams, kept, mapped, less_mean, untreated);
      CHECK((kept >= 0.9 && kept < 1.02));
      CHECK(mapped >= 0.9);
      CHECK(kept > less_mean);
    }
  }
}

TEST_CASE("with no interference the canceller costs nothing", "[backend][beams]") {
  for (const Probes& probes : {Probes(false, 4), Probes(true, 4)}) {
    CAPTURE(probes.name());
    BeamArray array(probes.header, 13, 5);
    array.correlate_neighbours();
    const std::array snrs{30.0, 1000.0, 30.0, 1000.0};
    for (Index place = 0; place < 4; ++place) {
      for (const Index beam : place < 2 ? std::vector{place} : array.triangle(place))
        array.add(beam, probes.pattern(place, snrs[place]));
    }
    const Found clean = array.search(kNoCanceller);
    double least = 1;
    for (const BeamSettings& settings : {BeamSettings{}, array.mapped()}) {
      const Found found = array.search(settings);
      CAPTURE(found.candidates);
      CHECK(found.candidates.size() == 4);
      CHECK(candidates_in(found) == 4);
      for (Index place = 0; place < 4; ++place)
        least = std::min(least, probes.line(found, place).snr / probes.line(clean, place).snr);
    }
    array.subtract_mean();
    fmt::print("{}, 13 beams, no interference: kept {:.3f} at least; {:.3f} less the mean\n", probes.name(),
               least, probes.kept(array.search({.coincidence = false, .cancel = false}), clean, 4));
    CHECK(least > 0.98);
  }
}

TEST_CASE("a signal that is equal in all beams is found in their mean", "[backend][kernel]") {
  for (const Probes& probes : {Probes(false, 2), Probes(true, 2)}) {
    for (const bool interfered : {false, true}) {
      CAPTURE(probes.name(), interfered);
      BeamArray array(probes.header, 9, 6);
      Random random(1);
      array.add_to_all(probes.pattern(0, interfered ? 60 : 5), 1, 0, random);
      if (interfered) array.add_to_all(noise_pattern(probes.header, 7), 3, 0, random);
      const Candidate line = probes.line(array.search(), 0);
      CHECK(line.beam == kBeamMean);
      CHECK(line.verdict == Verdict::rfi);
      CHECK_THAT(line.snr, near(interfered ? 20 : 15, 3.5));
    }
  }
}

TEST_CASE("interference with other gains than the canceller has learnt is mostly vetoed", "[backend]") {
  for (const Probes& probes : {Probes(false), Probes(true)}) {
    BeamArray array(probes.header, 13, 8);
    Random random(9);
    array.add_to_all(noise_pattern(probes.header, 10), 3, 0.25, random);
    for (Index place = 0; place < 13; ++place) array.add_to_all(probes.pattern(place, 30), 1, 0.4, random);
    const Found found = array.search();
    CAPTURE(probes.name(), found.candidates);
    CHECK(found.candidates.size() >= 10);
    // Where a few beams hold most of what is left, it looks just like a source.
    CHECK(3 * candidates_in(found) <= std::ssize(found.candidates));
  }
}

TEST_CASE("dead and identical beams are reported, and cancel no signal", "[backend]") {
  for (const Probes& probes : {Probes(false, 2), Probes(true, 2)}) {
    CAPTURE(probes.name());
    // Of 20 beams, 2 and 7 are no references.
    BeamArray array(probes.header, 20, 11);
    Random random(12);
    array.add(1, probes.pattern(0, 40));
    array.add(5, probes.pattern(1, 40));
    array.add_to_all(noise_pattern(probes.header, 13), 3, 0.1, random);
    array.frames[2] = array.frames[1];
    array.frames[6] = array.frames[5];
    std::ranges::fill(array.frames[3].samples, 0);
    std::ranges::fill(array.frames[4].samples, NAN);
    const Found found = array.search();
    CAPTURE(found.candidates);
    CHECK(found.outcome.cancelling.dead == std::set<Index>{3, 4});
    CHECK(found.outcome.cancelling.identical == std::set<Index>{2, 6});
    CHECK(candidates_in(found) == 2);
    for (const Index place : {0, 1}) CHECK_THAT(probes.line(found, place).snr, near(38, 4));

    std::fill(array.frames.begin(), array.frames.end(), Frame(array.frames[1]));
    const Found copies = array.search();
    CHECK(copies.outcome.cancelling.identical.size() == 15);
    CHECK(copies.outcome.cancelling.cancelled == 0);
    CHECK_THAT(probes.line(copies, 0).snr, near(13, 3.5));
  }
}

namespace {

BeamArray interfered_array(const Probes& probes) {
  BeamArray array(probes.header, 18, 14);
  Random random(15);
  array.add_to_all(noise_pattern(probes.header, 16), 2, 0.25, random);
  for (Index place = 0; place < 6; ++place) array.add(3 * place, probes.pattern(place, 25));
  array.add(1, probes.pattern(2, 7));
  array.add_to_all(probes.pattern(6, 60), 1, 0.5, random);
  return array;
}

void check_alike(const Found& a, const Found& b, double tolerance) {
  REQUIRE(a.candidates.size() == b.candidates.size());
  CHECK(candidates_in(a) == 6);
  for (std::size_t i = 0; i < a.candidates.size(); ++i) {
    CHECK(a.candidates[i].verdict == b.candidates[i].verdict);
    CHECK(std::abs(a.candidates[i].snr - b.candidates[i].snr) <= tolerance * a.candidates[i].snr);
    REQUIRE(a.candidates[i].beams.size() == b.candidates[i].beams.size());
    for (std::size_t j = 0; j < a.candidates[i].beams.size(); ++j)
      CHECK(std::abs(a.candidates[i].beams[j].snr - b.candidates[i].beams[j].snr) <=
            tolerance * a.candidates[i].snr);
  }
}

}  // namespace

TEST_CASE("many beams' lines do not depend on tiles, blocks, queues or workers", "[backend]") {
  for (const Probes& probes : {Probes(false, 7), Probes(true, 7)}) {
    CAPTURE(probes.name());
    BeamArray array = interfered_array(probes);
    const Found whole = array.search();
    const BufferSettings small{.tile_channels = 2048, .block_spectra = 1};
    check_alike(whole, array.search({}, small), 0);
    // On a card this also compares it with the processor.
    SeveralQueues queues;
    const double tolerance = backend().name() == "cpu" ? 0 : 0.005;
    check_alike(whole, array.search({}, {}, queues), tolerance);
    check_alike(whole, array.search({}, small, queues), tolerance);
    std::vector<std::unique_ptr<Backend>> workers(3);
    for (auto& worker : workers) worker = std::make_unique<SeveralQueues>();
    DividedBackend divided(std::move(workers));
    check_alike(whole, array.search({}, {}, divided), tolerance);
  }
}

}  // namespace beamsift::test
