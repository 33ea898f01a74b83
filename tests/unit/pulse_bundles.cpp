// A GPU sums four beams at once, in rings that are laid out differently from a lone beam's.

#include <deque>

#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"

namespace beamsift::test {
namespace {

// An engine for some of the beams of chunks that a test has made up.
struct EngineOf {
  EngineOf(const PulsePlan& plan, Range its_beams)
      : beams(its_beams),
        bench(PulseWorkspace(plan, beams.size(), {}, nullptr).bytes),
        engine(plan, beams.size(), {}, pulse_kind().kernels.own(*bench.queue),
               pulse_kind().kernels.own(*bench.queue), {crew, 0}) {}

  // Adds the step's peaks to `peaks`, and the newest chunk of the history to `history`.
  void step(const CleanChunk* chunk, std::vector<std::pair<Index, std::uint64_t>>& peaks,
            std::vector<std::pair<int, int>>& history) {
    const PulsePlan& plan = engine.plan();
    if (chunk != nullptr) engine.append(*chunk, beams.begin);
    const SearchedChunk searched = engine.search();
    engine.reveal(searched);
    for (const auto& [cell, key] : searched.cells)
      peaks.emplace_back(cell + beams.begin * plan.sums.cells, key);
    std::vector<SeriesRequest> requests;
    for (int i = 0; chunk != nullptr && i < beams.size() * plan.level_count(); ++i) {
      const int level = i % plan.level_count();
      requests.push_back({(engine.stored() - plan.chunk) >> level, 0, i / plan.level_count(), level, 0,
                          static_cast<int>(plan.header.channels), plan.chunk >> level});
    }
    for (const auto& [sum, count] : engine.sum_series(requests)) history.emplace_back(sum, count);
  }

  Range beams;
  Bench bench;
  Crew crew{1};
  PulseEngine engine;
};

// Noise of another strength in each beam, with a stretch that is absent and one that is bright.
std::vector<std::int16_t> made_up_chunk(const PulsePlan& plan, Index beams, Random& random) {
  const Index beam_samples = CleanChunk::shape(plan).beam_samples;
  std::vector<std::int16_t> samples(beams * beam_samples);
  for (Index beam = 0; beam < beams; ++beam) {
    const Range absent = Range{0, random.integer(1, 70)}.shifted(random.integer(0, plan.chunk));
    const Range bright = Range{0, random.integer(1, 9)}.shifted(random.integer(0, 3 * Index{plan.chunk}));
    const double height = std::exp(random.real(0, 6));
    for (Index i = 0; i < plan.chunk_samples(); ++i) {
      const double sigmas = (1 + 0.05 * static_cast<double>(beam)) * random.normal() +
                            (bright.contains(i % plan.chunk) ? height : 0);
      const bool present = !absent.contains(i % plan.chunk) || i / plan.chunk % 3 == 0;
      samples[beam * beam_samples + i] = present ? to_history(static_cast<float>(sigmas)) : kAbsent;
    }
  }
  return samples;
}

}  // namespace

TEST_CASE("beams that are searched together have the peaks and the history that each has alone",
          "[backend][kernel]") {
  constexpr Index kAllBeams = 2 * kBundleBeams + 1;
  Index most_peaks = 0;
  for (const auto& [channels, max_width_s] : {std::pair{23, 0.5}, {150, 0.02}}) {
    const PulsePlan plan(pulse_header(100, channels), kAllBeams,
                         {.dm_max = 150, .snr = 3.5, .max_width_s = max_width_s}, {});
    EngineOf together(plan, {0, kAllBeams});
    std::deque<EngineOf> alone;
    for (Index beam = 0; beam < kAllBeams; ++beam) alone.emplace_back(plan, Range{beam, beam + 1});
    Random random(channels);
    for (int step = 0; step < 3 || !together.engine.drained(); ++step) {
      CAPTURE(channels, step);
      Bench store;
      CleanChunk chunk{store.put(made_up_chunk(plan, kAllBeams, random)), plan.chunk};
      for (Index i = 0; i < kAllBeams * kEighths; ++i)
        chunk.live.push_back(static_cast<int>(random.integer(1, channels / kEighths)));
      store.queue->wait();
      std::array<std::vector<std::pair<Index, std::uint64_t>>, 2> peaks;
      std::array<std::vector<std::pair<int, int>>, 2> histories;
      together.step(step < 3 ? &chunk : nullptr, peaks[0], histories[0]);
      for (EngineOf& one : alone) one.step(step < 3 ? &chunk : nullptr, peaks[1], histories[1]);
      REQUIRE(peaks[0].size() == peaks[1].size());
      REQUIRE(std::ranges::equal(peaks[0], peaks[1]));
      REQUIRE(std::ranges::equal(histories[0], histories[1]));
      most_peaks = std::max(most_peaks, std::ssize(peaks[0]));
    }
  }
  // A GPU fetches so many in several rounds.
  CHECK(most_peaks > 20000);
}

}  // namespace beamsift::test
