#include "pipeline/core/errors.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frame.hpp"

namespace beamsift::test {

constexpr BackendLimits kCard{.queues = 3, .has_device = true, .free_device_bytes = 16000 * kMebibyte};

TEST_CASE("windows are equally long, overlap by at least half, and cover the observation") {
  for (const Index spectra : {1, 19, 20, 21, 30, 31, 57, 1000}) {
    const DriftPlan plan(simulated_header(spectra, 1024), 1, {}, {});
    CHECK(plan.tree.spectra == std::min<Index>(spectra, 20));
    CHECK(plan.window(0, spectra).begin == 0);
    CHECK(plan.window(plan.windows(spectra) - 1, spectra).end == spectra);
    for (Index i = 1; i < plan.windows(spectra); ++i) {
      CHECK(plan.window(i, spectra).size() == 20);
      CHECK(Range{1, 11}.contains(plan.window(i, spectra).begin - plan.window(i - 1, spectra).begin));
    }
  }
}

TEST_CASE("every tile fits the widths that memory is planned for") {
  Random random(13);
  for (int round = 0; round < 200; ++round) {
    const Header header =
        simulated_header(random.integer(1, 20), random.integer(16, Index{1} << random.integer(5, 20)));
    const DriftPlan plan(header, 1, {.max_rate_hz_s = std::pow(10, random.real(-2, 2.5))}, {});
    const Index core = plan.zone * random.integer(1, 100);
    const TileWidths widths(plan, core);
    for (Index i = 0; i < ceil_div(header.channels, core); ++i) {
      const Tile tile(plan, core, i);
      REQUIRE(tile.loaded.size() <= widths.loaded);
      REQUIRE(tile.plane.size() <= widths.plane);
      REQUIRE(tile.searched.blocks(plan.zone).widened(ceil_div(plan.margin, plan.zone)).size() * plan.zone <=
              widths.gathered);
    }
  }
}

TEST_CASE("memory does not grow with the band or the duration") {
  for (const BackendLimits& limits : {BackendLimits{}, kCard}) {
    const auto memory = [&](Index spectra, Index coarse_channels) {
      const DriftPlan plan(simulated_header(spectra, coarse_channels << 20), 1, {}, {});
      const MemoryPlan planned = plan_memory(plan, limits, {});
      return std::pair(planned.host_bytes, planned.device_bytes);
    };
    CHECK(memory(16, 64) == memory(16, 640));
    CHECK(memory(1000, 8) == memory(10000, 8));
    CHECK(memory(16, 64).first <= 1024 * kMebibyte);
  }
}

TEST_CASE("a plan shrinks to its budget, and is refused with the figure that it needs if it cannot") {
  const DriftPlan plan(simulated_header(16, Index{64} << 20), 1, {}, {});
  const MemoryPlan small =
      plan_memory(plan, kCard, {.host_bytes = 50 * kMebibyte, .device_bytes = 100 * kMebibyte});
  CHECK(small.host_bytes <= 50 * kMebibyte);
  CHECK(small.device_bytes <= 100 * kMebibyte);
  CHECK_THROWS_WITH(
      plan_memory(plan, kCard, {.host_bytes = kMebibyte}),
      Catch::Matchers::Matches("the search needs [0-9]+ MiB of host memory and may use 1 MiB.*"));
  CHECK_THROWS_WITH(plan_memory(plan, kCard, {.device_bytes = kMebibyte}),
                    Catch::Matchers::Matches(".*MiB of GPU memory.*device_mib.*"));
}

// The shapes are those of `beamsift bench`. CUDA itself takes some of a card's memory.
TEST_CASE("a card of 8 GB has room for each drift workload") {
  constexpr BackendLimits kSmallCard{.queues = 6, .has_device = true, .free_device_bytes = 7168 * kMebibyte};
  const auto check = [&](Index beams, Header header, Index coarse_size, double max_rate_hz_s) {
    header.coarse_size = coarse_size;
    const DriftPlan plan(header, beams, {.max_rate_hz_s = max_rate_hz_s}, {});
    for (const Intake::Kind kind : {Intake::Kind::files, Intake::Kind::preloaded}) {
      const MemoryPlan memory = plan_memory(plan, kSmallCard, {.host_bytes = 16384 * kMebibyte}, {kind});
      CHECK(memory.device_bytes < kSmallCard.free_device_bytes);
      CHECK(memory.queues == kSmallCard.queues);
    }
  };
  check(1, simulated_header(16, 64 << 20, 2.794, 18.25), 1 << 20, 4);
  check(64, simulated_header(64, 2 << 17, 1.594, 5.017), 1 << 17, 10);
  check(1, simulated_header(512, 8 << 18, 2, 0.5), 1 << 18, 4);
}

TEST_CASE("shapes past the search's limits are refused") {
  CHECK_THROWS_AS(DriftPlan(simulated_header(16, 15), 1, {}, {}), InputError);
  CHECK_THROWS_AS(DriftPlan(simulated_header(100000, 1024, 10, 0.001), 1, {}, {}), InputError);
  CHECK_THROWS_AS(DriftPlan(simulated_header(16, 1 << 26), 1, {.max_rate_hz_s = 1e6}, {}), InputError);
}

TEST_CASE("gaps are joined into rectangles, and spectra are counted by what they lost") {
  GapList gaps;
  for (const Index spectrum : {5, 3, 4}) {
    for (const Range channels : {Range{100, 200}, Range{0, 100}})
      gaps.add(0, {{{spectrum, spectrum + 1}, channels}, "lost"});
  }
  gaps.add(0, {{{9, 10}, {0, 10}}, "lost"});
  const std::vector<BeamGap> joined = gaps.joined();
  REQUIRE(joined.size() == 2);
  CHECK((joined[0].gap.region.spectra == Range{3, 6} && joined[0].gap.region.channels == Range{0, 200}));
  CHECK(gaps.spectra_touched({0, 16}) == 4);
  CHECK(gaps.spectra_lost({0, 16}, 200) == 3);
}

TEST_CASE("past its room, a list of gaps keeps one rectangle around the rest") {
  GapList gaps(2);
  for (Index i = 0; i < 1000; ++i) gaps.add(0, {{{10 * i, 10 * i + 1}, {0, 8}}, "lost"});
  gaps.add(kAllBeams, {{{20000, 20005}, {0, 8}}, "shed"});
  const std::vector<BeamGap> joined = gaps.joined();
  REQUIRE(joined.size() == 4);
  CHECK(
      (joined.back().gap.region.spectra == Range{20, 9991} && joined.back().gap.reason == "in places, lost"));
  CHECK(gaps.spectra_lost({0, kOpenEnded}, 8) == 2 + 5);
  CHECK(gaps.spectra_lost({0, kOpenEnded}, 16) == 5);
  CHECK(gaps.spectra_touched({0, kOpenEnded}) == 2 + 9971 + 5);
}

}  // namespace beamsift::test
