// What the pulse search takes of a card's memory, and what it finds in the least.

#include "pipeline/core/errors.hpp"
#include "pipeline/pulse/readings.hpp"
#include "pipeline/pulse/workspace.hpp"
#include "tests/search/cut_tracks.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"

namespace beamsift::test {
namespace {

constexpr BackendLimits kCardOf8{.queues = 12, .has_device = true, .free_device_bytes = 7600 * kMebibyte};
constexpr BackendLimits kCardOf80{.queues = 12, .has_device = true, .free_device_bytes = 80000 * kMebibyte};
constexpr BufferSettings kRoomyHost{.host_bytes = 8192 * kMebibyte};

// CHIME's band in a sixteenth of its channels. At a sixteenth of the DM, pulses are smeared as much.
Header small_chime_header(double duration_s) {
  Header header = chime_pulse_header(duration_s);
  header.channels /= 16;
  header.sample_type = SampleType::float32;
  header.bits = 32;
  header.channel_step_mhz *= 16;
  return header;
}
constexpr PulseSettings kSmallChime{.dm_max = 13000 / 16.0};
constexpr PulseSettings kLeanChime{.dm_max = kSmallChime.dm_max, .beam_mib = 1};

}  // namespace

TEST_CASE("a card of 8 GB searches the MeerKAT and Parkes workloads") {
  const PulsePlan meerkat(meerkat_pulse_header(120), 64, {.dm_max = 5000, .max_width_s = 0.157}, {});
  CHECK(plan_memory(meerkat, kCardOf8, kRoomyHost).tiles == 1);
  CHECK(
      plan_memory(meerkat, kCardOf8, {.host_bytes = kRoomyHost.host_bytes, .device_bytes = 6500 * kMebibyte})
          .tiles == 1);
  const PulsePlan more(meerkat.header, 96, meerkat.settings, {});
  CHECK(plan_memory(more, kCardOf8, kRoomyHost).tiles == 3);
  CHECK_THROWS_AS(plan_memory(more, kCardOf8, {}, {Intake::Kind::stream}), MemoryError);
  const PulsePlan parkes(parkes_pulse_header(120), 13, {.dm_max = 2000, .max_width_s = 0.1311}, {});
  CHECK(plan_memory(parkes, kCardOf8, kRoomyHost).tiles == 1);
}

TEST_CASE("every beam has one queue, and a queue has whole bundles unless each beam can have its own") {
  for (const Index workers : {1, 3}) {
    BackendLimits limits = kCardOf80;
    limits.workers = workers;
    for (const Index beams : {1, 2, 13, 16, 17, 19, 32, 50, 64, 65, 200}) {
      const PulsePlan plan(pulse_header(10, 64), beams, {.dm_max = 1}, {});
      for (const Intake::Kind kind : {Intake::Kind::files, Intake::Kind::stream}) {
        const MemoryPlan memory = plan_memory(plan, limits, kRoomyHost, {kind});
        CAPTURE(workers, beams, memory.queues, memory.lead);
        Index next = 0;
        for (int queue = 0; queue < memory.queues; ++queue) {
          const Range own = GroupReading(plan, memory, 0).beams_of(plan, memory, queue);
          REQUIRE((own.begin == std::exchange(next, own.end) && !own.empty()));
          REQUIRE(
              (own.end >= beams || own.size() % kBundleBeams == 0 || memory.queues == plan.field.searched()));
        }
        CHECK(next == plan.field.searched());
      }
    }
  }
}

TEST_CASE("several GPUs share the beams evenly") {
  for (const Index workers : {2, 3, 8}) {
    BackendLimits limits = kCardOf80;
    limits.workers = workers;
    for (limits.queues = 1; limits.queues <= 6; ++limits.queues) {
      for (const Index beams : {8, 11, 24, 35, 64, 200}) {
        const PulsePlan plan(pulse_header(10, 64), beams, {.dm_max = 1}, {});
        const MemoryPlan memory = plan_memory(plan, limits, kRoomyHost);
        std::vector<Index> loads(workers);
        for (int queue = 0; queue < memory.queues; ++queue)
          loads[queue % workers] += GroupReading(plan, memory, 0).beams_of(plan, memory, queue).size();
        CAPTURE(limits.queues, beams, loads);
        CHECK(std::ranges::min(loads) > 0);
        CHECK(std::ranges::max(loads) <=
              kBundleBeams * ceil_div(plan.field.searched(), kBundleBeams * workers));
      }
    }
  }
}

TEST_CASE("only a search that compares beams has room to undo erasures") {
  for (const Index beams : {1, 4}) {
    const PulsePlan plan(pulse_header(60, 64), beams, {.dm_max = 1}, {});
    const Leeway leeway = leeway_of(plan, plan_memory(plan, kCardOf80, kRoomyHost));
    CHECK((PulseWorkspace(plan, 1, leeway, nullptr).saved_bytes > 0) == (beams > 1));
  }
}

TEST_CASE("768 MeerKAT beams fit a card of 80 GB") {
  const PulsePlan plan(meerkat_pulse_header(60), 768, {.dm_max = 5000, .max_width_s = 0.157}, {});
  const MemoryPlan files = plan_memory(plan, kCardOf80, kRoomyHost);
  CHECK(files.device_bytes <= 72000 * kMebibyte);
  CHECK(files.tiles == 1);
  // A stream cannot be searched in groups, and needs room for its heaps.
  Header endless = plan.header;
  endless.spectra = kOpenEnded;
  const MemoryPlan stream = plan_memory(PulsePlan(endless, 768, plan.settings, {}), kCardOf80, kRoomyHost,
                                        {Intake::Kind::stream, {512, 16}});
  CHECK(stream.device_bytes / kMebibyte <= 72000);
}

TEST_CASE("32 CHIME beams take 2 GB each, and a card of 8 GB searches them in groups") {
  const PulsePlan plan(chime_pulse_header(600), 32, {.dm_max = 13000}, {});
  const MemoryPlan together = plan_memory(plan, kCardOf80, kRoomyHost);
  CHECK(together.tiles == 1);
  CHECK(together.device_bytes <= 32 * Index{2'000'000'000});
  CHECK(plan_memory(plan, kCardOf8, kRoomyHost).tiles > 1);
}

TEST_CASE("a beam keeps within beam_mib if it can, and a file is planned as a stream is") {
  Index before = 0;
  for (const Index allowed : {20, 24, 28, 44, 60}) {
    const PulseSettings settings{.dm_max = kSmallChime.dm_max, .beam_mib = allowed};
    Header header = small_chime_header(20);
    const PulsePlan file(header, 1, settings, {});
    header.spectra = kOpenEnded;
    const PulsePlan stream(header, 1, settings, {});
    const Index bytes = stream.history.bytes() + stream.batches.ring_samples;
    CAPTURE(allowed);
    CHECK(bytes > std::exchange(before, bytes));
    CHECK(bytes <= (allowed + 1) * kMebibyte);
    CHECK(file.seed_snr == stream.seed_snr);
    CHECK(file.history.delays == stream.history.delays);
  }
}

TEST_CASE("a history is made compact only if no plain one fits, and if that makes it smaller") {
  std::array<int, 2> forms{};  // how many were plain, and how many compact
  for (const double dm_max : {1, 10, 1000}) {
    for (const double max_width_s : {0.01, 1.0, 10.0}) {
      CAPTURE(dm_max, max_width_s);
      const PulsePlan plan(pulse_header(1e6, 64), 1,
                           {.dm_max = dm_max, .max_width_s = max_width_s, .beam_mib = 1}, {});
      const HistoryNeeds needs{64, kOpenEnded, plan.chunk, plan.max_fit_delay, plan.level_count()};
      const Index leanest_plain = HistoryPlan::plain(plan.dispersion, needs, 8).bytes();
      const bool compact = plan.history.compact_levels > 0;
      CHECK(compact == (leanest_plain + plan.sums.ring_samples > kMebibyte));
      CHECK((!compact || plan.history.bytes() < leanest_plain));
      ++forms[compact ? 1 : 0];
    }
  }
  CHECK(std::ranges::min(forms) >= 2);
}

TEST_CASE("weak bursts that cross a bright one's long track are found, in any history", "[backend][kernel]") {
  const Header header = small_chime_header(30);
  for (const auto& [bright, settings] :
       {std::pair{300.0, kLeanChime}, {3000, kLeanChime}, {10000, kLeanChime}, {10000, kSmallChime}}) {
    const PulseScene scene{header,
                           4,
                           {{5, 750, bright, 0.01},
                            {5.6, 30, 14, 0.001},
                            {6.5, 60, 14, 0.002},
                            {7.4, 150, 14, 0.001},
                            {12, 20, 14, 0.001}}};
    const Found found = search_pulses(scene, {.pulse = settings});
    CAPTURE(bright, settings.beam_mib);
    CHECK(found.candidates.size() == scene.pulses.size());
    // The weak ones cannot wait 15 s for the bright one, so they leave out the channels in which it crosses.
    for (const DispersedPulse& pulse : scene.pulses) {
      const Candidate candidate = candidate_of(found, header, pulse);
      CHECK(candidate.verdict == Verdict::candidate);
      CHECK(candidate.snr > 0.7 * pulse.snr);
    }
  }
}

TEST_CASE("in the least memory, pulses keep nearly all their S/N", "[backend]") {
  const Header header = small_chime_header(240);
  const PulseScene scene{header, 1, random_pulses(header, {.count = 200, .snr = 12, .dm_max = 730}, 1)};
  const Recovery roomy = score(std::vector{scene}, search_pulses(scene, {.pulse = kSmallChime}).candidates);
  const Recovery lean = score(std::vector{scene}, search_pulses(scene, {.pulse = kLeanChime}).candidates);
  CAPTURE(roomy.found, roomy.mean_kept, lean.mean_kept);
  CHECK(lean.found >= 198);
  CHECK(lean.other_records == 0);
  CHECK(lean.mean_kept > 0.965 * roomy.mean_kept);
}

TEST_CASE("in the least memory, a burst of any brightness is one candidate", "[backend][kernel]") {
  const Header header = small_chime_header(24);
  for (const auto& [snr, dm, width_s] :
       {std::tuple{30.0, 20.0, 0.001}, {300, 700, 0.1}, {1000, 150, 0.001}, {2000, 500, 0.004}}) {
    CAPTURE(snr);
    const PulseScene scene{header, 2, {{5, dm, snr, width_s}}};
    const Found found = search_pulses(scene, {.pulse = kLeanChime});
    CHECK(found.candidates.size() == 1);
    const Candidate candidate = candidate_of(found, header, scene.pulses[0]);
    CHECK(candidate.verdict == Verdict::candidate);
    const Candidate roomy =
        candidate_of(search_pulses(scene, {.pulse = kSmallChime}), header, scene.pulses[0]);
    CHECK_THAT(candidate.snr / roomy.snr, near(1, 0.05));
    CHECK(roomy.snr > 0.8 * snr);
  }
}

TEST_CASE("in the least memory, a track that runs off either end keeps the part that is there", "[backend]") {
  check_cut_tracks(small_chime_header(20), 19.45e-3, 0.04, kLeanChime);
}

}  // namespace beamsift::test
