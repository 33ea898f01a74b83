#include "cpu/device/backend.hpp"
#include "io/sources/joined_source.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/pulse/fit/tracker.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/several_queues.hpp"

namespace beamsift::test {
namespace {

// Bright and weak bursts, and interference that is too wide to be removed.
PulseScene busy_scene(std::uint64_t seed) {
  const Header header = pulse_header(15.3, 128);
  PulseScene scene{header, seed, random_pulses(header, {.count = 15, .snr = 15, .dm_max = 900}, seed)};
  scene.pulses.push_back({6, 500, 400, 0.01});
  scene.pulses.push_back({9, 0, 40, 0.12});
  return scene;
}

void check_same(const Found& a, const Found& b, double tolerance) {
  REQUIRE(a.candidates.size() == b.candidates.size());
  for (std::size_t i = 0; i < a.candidates.size(); ++i) {
    CHECK(a.candidates[i].id == b.candidates[i].id);
    CHECK(a.candidates[i].reason == b.candidates[i].reason);
    CHECK(a.candidates[i].beams.size() == b.candidates[i].beams.size());
    CHECK(std::abs(a.candidates[i].snr - b.candidates[i].snr) <= tolerance * a.candidates[i].snr);
  }
  CHECK(a.outcome.dropped == b.outcome.dropped);
}

// Some of another source's spectra, as a file of their own.
class Part final : public Source {
 public:
  Part(Source& whole, Range spectra) : whole_(whole), header_(whole.header()), first_(spectra.begin) {
    header_.spectra = spectra.size();
    header_.start_mjd += static_cast<double>(first_) * header_.spectrum_s / kDaySeconds;
  }
  const Header& header() const override { return header_; }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& threads) override {
    return whole_.read({region.spectra.shifted(first_), region.channels}, out, threads);
  }

 private:
  Source& whole_;
  Header header_;
  Index first_;
};

}  // namespace

TEST_CASE("the candidates do not depend on the size of a block, the threads or the split into files",
          "[backend]") {
  PulseSource source(busy_scene(1));
  const Found whole = search_pulses({&source}, {.buffer = {.block_spectra = 1 << 20}});
  CAPTURE(whole.candidates);
  CHECK(whole.candidates.size() == 17);
  for (const Index spectra : {1, 3000})
    check_same(whole, search_pulses({&source}, {.buffer = {.block_spectra = spectra}}), 0);

  ThreadPool one(1);
  check_same(whole, search_pulses({&source}, {.on = make_backend(one).get()}), 0);

  JoinedSource joined(std::make_unique<Part>(source, Range{0, 777}));
  joined.add(std::make_unique<Part>(source, Range{777, 7001}));
  joined.add(std::make_unique<Part>(source, Range{7001, 15300}));
  check_same(whole, search_pulses({&joined}), 0);
}

TEST_CASE("a burst in several beams is one candidate, and each beam is searched as if alone",
          "[backend][kernel]") {
  const Header header = pulse_header(3, 64);
  const auto common = [](double snr) { return DispersedPulse{0.9, 170, snr, 0.005}; };
  const DispersedPulse lone{1.6, 90, 25, 0.002};
  PulseSource first({header, 1, {common(15)}});
  PulseSource second({header, 2, {lone}});
  PulseSource fourth({header, 3, {common(200)}});
  PulseSource fifth({header, 4, {common(30)}});
  const PulseSearch how{.pulse = {.dm_max = 200}, .buffer = {.block_spectra = 1}};
  const Found found = search_pulses({&first, &second, nullptr, &fourth, &fifth}, how);
  CHECK(found.candidates.size() == 2);
  const Candidate shared = candidate_of(found, header, common(0));
  CHECK(shared.beam == 3);
  REQUIRE(shared.beams.size() == 3);
  CHECK((shared.beams[0].beam == 0 && shared.beams[1].beam == 3 && shared.beams[2].beam == 4));
  CHECK(shared.beams[2].snr == search_pulses({&fifth}, how).candidates.at(0).snr);
  CHECK(candidate_of(found, header, lone).beam == 1);
  CHECK_THAT(found.outcome.samples.valid_fraction(), near(0.8, 0.02));
}

TEST_CASE("the ghosts of a burst that has been fitted keep no other beam's candidate waiting", "[backend]") {
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    FedEngine fed(
        pulse_frame({pulse_header(8), seed, {{2 + 0.13 * static_cast<double>(seed), 300, 25, 0.03}}}),
        {.dm_max = 1000});
    PulseTracker tracker(fed.engine);
    Index found = 0;
    while (fed.engine.stored() < fed.plan.header.spectra) {
      const Index first = fed.engine.searched();
      const ChunkPulses news =
          tracker.advance(seeds_by_beam(fed.plan, fed.step(), first, 1), false, [](auto) {});
      found += std::ssize(news.found);
      CHECK((found == 0 || news.waiting.empty()));
    }
    CHECK(found == 1);
  }
}

TEST_CASE("beams that see different parts of a burst's band share its candidate", "[backend]") {
  const Header header = pulse_header(5);
  PulseSource low({header, 1, {{1, 300, 30, 0.005, 856, 1200}}});
  PulseSource high({header, 2, {{1, 300, 25, 0.005, 1300, 1712}, {1.04, 300, 25, 0.005}}});
  const Found found = search_pulses({&low, &high});
  REQUIRE(found.candidates.size() == 2);
  CHECK(found.candidates[0].beams.size() + found.candidates[1].beams.size() == 3);
}

TEST_CASE("a stop fits the pulses that were read, even one whose track it cuts", "[backend]") {
  class Stopping final : public PulseSource {
   public:
    using PulseSource::PulseSource;
    std::vector<Gap> read(Region region, Rows out, ThreadPool& threads) override {
      if (region.spectra.end == 4096) stop.request_stop();
      return PulseSource::read(region, out, threads);
    }
    std::stop_source stop;
  };
  const PulseScene scene{pulse_header(10), 5, {{1, 100, 20, 0.003}, {3, 600, 30, 0.01}, {7, 100, 20, 0.003}}};
  Stopping source(scene);
  const PulsePlan plan(scene.header, 1, {.dm_max = 1000}, {});
  const Found found = run_graph(plan, {&source}, {.block_spectra = 2048}, backend(), source.stop.get_token());
  const Outcome& outcome = found.outcome;
  CHECK(found.candidates.size() == 2);
  CHECK(candidate_of(found, scene.header, scene.pulses[1]).valid_fraction < 0.8);
  REQUIRE(outcome.gaps.joined().size() == 1);
  CHECK(outcome.gaps.joined()[0].gap.region.spectra == Range{4096, 10000});
}

TEST_CASE("pulse memory does not grow with the duration, and a plan past the budget is refused") {
  const BackendLimits card{.queues = 3, .has_device = true, .free_device_bytes = 80000 * kMebibyte};
  const auto memory = [&](double duration_s, const BufferSettings& buffer = {}) {
    return plan_memory(PulsePlan(meerkat_pulse_header(duration_s), 4, {.dm_max = 5000}, {}), card, buffer);
  };
  const MemoryPlan brief = memory(600);
  CHECK(memory(6000).host_bytes == brief.host_bytes);
  CHECK(memory(6000).device_bytes == brief.device_bytes);
  // A third of the memory holds some of the beams at a time, but a tenth does not hold one.
  CHECK(memory(600, {.device_bytes = brief.device_bytes / 3}).tiles > 1);
  CHECK_THROWS_AS(memory(600, {.device_bytes = brief.device_bytes / 10}), MemoryError);
  // Smaller blocks are tried first.
  CHECK(memory(600, {.host_bytes = brief.host_bytes / 2}).buffer.stripe_spectra == 2048);
}

TEST_CASE("the GPU and the CPU find the same pulses", "[.agreement]") {
  const std::unique_ptr<Backend> processor = cpu::make_backend(pool());
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    CAPTURE(seed);
    PulseSource source(busy_scene(seed));
    check_same(search_pulses({&source}), search_pulses({&source}, {.on = processor.get()}), 1e-3);
  }
}

// Cleaned samples may differ by one count between the two, and the compact history rounds a few of those
// apart. A fit may then end on a neighbouring width, with another measurement of its noise.
TEST_CASE("the GPU and the CPU find the same pulses in a compact history", "[.agreement]") {
  const std::unique_ptr<Backend> processor = cpu::make_backend(pool());
  const PulseSettings lean{.dm_max = 1000, .beam_mib = 1};
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    PulseSource source(busy_scene(seed));
    const Found card = search_pulses({&source}, {.pulse = lean});
    const Found host = search_pulses({&source}, {.pulse = lean, .on = processor.get()});
    REQUIRE(card.candidates.size() == host.candidates.size());
    for (std::size_t i = 0; i < card.candidates.size(); ++i) {
      CAPTURE(seed, i);
      CHECK(card.candidates[i].reason == host.candidates[i].reason);
      CHECK_THAT(card.candidates[i].time_s, near(host.candidates[i].time_s, 0.005));
      const double snr = host.candidates[i].snr;
      CHECK_THAT(card.candidates[i].snr, near(snr, std::max(1.0, 0.05 * snr)));
    }
  }
}

TEST_CASE("pulses do not depend on how many beams are worked on at once", "[backend]") {
  const Header header = pulse_header(4, 32);
  std::vector<Frame> frames;
  std::vector<Source*> beams;
  frames.reserve(13);
  for (Index beam = 0; beam < 13; ++beam) {
    const auto seed = static_cast<std::uint64_t>(beam + 1);
    beams.push_back(&frames.emplace_back(
        pulse_frame({header, seed, {{0.3 + 0.25 * static_cast<double>(beam), 100, 30, 0.004}}})));
  }
  for (Index spectrum = 0; spectrum < header.spectra; ++spectrum)
    raise(frames[7], {{spectrum, spectrum + 1}, {0, 32}}, std::sin(static_cast<double>(spectrum) / 3));
  raise(frames[11], {{0, header.spectra}, {0, 9}}, NAN);
  const Found whole = search_pulses(beams, {.pulse = {.dm_max = 200}});
  REQUIRE(candidates_in(whole) == 13);
  REQUIRE(whole.outcome.samples.zero_dm > 0);
  // One beam at a time, and groups that leave a smaller last one.
  for (const Index bytes : {Index{1}, 3 * kMebibyte / 2}) {
    const Found found = search_pulses(beams, {.pulse = {.dm_max = 200}, .scratch_bytes = bytes});
    CHECK(found.outcome.samples.valid == whole.outcome.samples.valid);
    CHECK(found.outcome.samples.zero_dm == whole.outcome.samples.zero_dm);
    CHECK(std::ranges::equal(found.candidates, whole.candidates, {}, &Candidate::snr, &Candidate::snr));
  }
}

TEST_CASE("beams that do not all fit the memory are searched in groups, with the same result", "[backend]") {
  const Header header = pulse_header(4, 64);
  std::vector<Frame> frames;
  std::vector<Source*> beams;
  frames.reserve(9);
  for (std::uint64_t beam = 0; beam < 9; ++beam) {
    // One burst is in the first and the last beam, one in all, and each beam has its own.
    PulseScene scene{
        header, beam + 1, {{0.3 + 0.25 * static_cast<double>(beam), 100, 30, 0.004}, {1.1, 260, 25, 0.003}}};
    if (beam % 8 == 0) scene.pulses.push_back({2.2, 180, beam == 0 ? 7.0 : 40.0, 0.006});
    beams.push_back(&frames.emplace_back(pulse_frame(scene)));
  }
  frames[4].unreadable = {{{{3000, 3100}, {0, 64}}, "lost"}};
  for (const bool coincidence : {true, false}) {
    PulseSearch how{.pulse = {.dm_max = 300}, .beams = {.coincidence = coincidence}};
    const Found whole = search_pulses(beams, how);
    REQUIRE(whole.candidates.size() >= 11);
    const PulsePlan plan(header, {9, how.beams}, how.pulse, {});
    const BackendLimits limits = backend().limits();
    for (const Index readings : {2, 5}) {
      CAPTURE(coincidence, readings);
      for (MemoryPlan memory; (memory = plan_memory(plan, limits, how.buffer)).tiles < readings;)
        (limits.has_device ? how.buffer.device_bytes : how.buffer.host_bytes) =
            std::max(memory.device_bytes, limits.has_device ? 0 : memory.host_bytes) - 1;
      const Found found = search_pulses(beams, how);
      check_same(whole, found, 0);
      CHECK(found.outcome.samples.all == whole.outcome.samples.all);
      CHECK(found.outcome.samples.valid == whole.outcome.samples.valid);
      CHECK(found.outcome.gaps.joined().size() == 1);
    }
  }
}

TEST_CASE("pulses do not depend on how far the first pass is ahead of the fits", "[backend]") {
  std::vector<Frame> frames;
  std::vector<Source*> beams;
  frames.reserve(5);
  for (std::uint64_t beam = 1; beam <= 5; ++beam)
    beams.push_back(&frames.emplace_back(pulse_frame(busy_scene(beam))));
  SeveralQueues several;
  Backend& card = backend().limits().has_device ? backend() : several;
  for (const Index beam_mib : {0, 1}) {
    PulseSearch how{
        .pulse = {.dm_max = 1000, .beam_mib = beam_mib}, .buffer = {.block_spectra = 1}, .on = &card};
    const PulsePlan plan(frames[0].header(), 5, how.pulse, {});
    REQUIRE((plan.history.compact_levels > 0) == (beam_mib > 0));
    MemoryPlan memory = plan_memory(plan, card.limits(), how.buffer);
    REQUIRE(memory.lead > 1);
    const Found ahead = search_pulses(beams, how);
    REQUIRE(ahead.candidates.size() > 60);
    for (int lesser = 0; lesser < 3; ++lesser) {
      how.buffer.device_bytes = memory.device_bytes - 1;
      memory = plan_memory(plan, card.limits(), how.buffer);
      CAPTURE(beam_mib, memory.slots, memory.prompt, memory.tiles);
      CHECK(memory.lead == 0);
      check_same(ahead, search_pulses(beams, how), 0);
    }
  }
}

TEST_CASE("a workspace for more beams is never smaller, so it serves a queue with fewer") {
  const PulsePlan plan(pulse_header(10, 64), 70, {.dm_max = 1}, {});
  for (Index beams = 1; beams < 70; ++beams)
    REQUIRE(PulseWorkspace(plan, beams, {.lag = 1}, nullptr).bytes <
            PulseWorkspace(plan, beams + 1, {.lag = 1}, nullptr).bytes);
}

}  // namespace beamsift::test
