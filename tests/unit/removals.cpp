#include <random>

#include "pipeline/graph/recent_blanks.hpp"
#include "pipeline/graph/removal_tally.hpp"
#include "tests/support/catch.hpp"

namespace beamsift::test {
namespace {

using ChannelRuns = std::vector<Range>;

// Impulses of up to 20 spectra and 30 channels, in two beams of 100 channels.
std::vector<Excision> scattered_impulses(Index count, Index spectra) {
  std::mt19937 random(static_cast<unsigned>(count));
  const auto stretch = [&](Index extent, Index longest) {
    const Index begin = std::uniform_int_distribution<Index>(0, extent - longest)(random);
    return Range{begin, begin + std::uniform_int_distribution<Index>(1, longest)(random)};
  };
  std::vector<Excision> impulses(count);
  for (Index i = 0; i < count; ++i)
    impulses[i] = {i % 2, {stretch(spectra, 20), stretch(100, 30)}, Excision::Cause::impulse};
  return impulses;
}

// Each run must hold just what `exact` has at its places, and together they must hold all of it.
void check_tally(const AxisTally& tally, const std::vector<Index>& exact) {
  const auto sum_of = [&](Range places) {
    Index sum = 0;
    for (Index i = places.begin; i < std::min(places.end, std::ssize(exact)); ++i) sum += exact[i];
    return sum;
  };
  Index total = 0;
  for (const auto& [places, samples] : tally.runs()) {
    CHECK(samples == sum_of(places));
    total += samples;
  }
  CHECK(total == sum_of({0, std::ssize(exact)}));
  CHECK(tally.runs().size() < AxisTally::kMostRuns);
}

}  // namespace

TEST_CASE("overlapping impulses are tallied as a count of their samples would be") {
  constexpr Index kSpectra = 3001;
  const std::vector<Excision> impulses = scattered_impulses(GENERATE(10, 2000), kSpectra);
  std::vector<bool> removed(2 * kSpectra * 100);
  std::vector<Index> by_spectrum(kSpectra + 7);
  std::vector<Index> by_channel(100);
  std::vector<Index> by_beam(2);
  for (const auto& [beam, region, cause] : impulses) {
    for (Index spectrum = region.spectra.begin; spectrum < region.spectra.end; ++spectrum) {
      for (Index channel = region.channels.begin; channel < region.channels.end; ++channel) {
        const Index sample = (beam * kSpectra + spectrum) * 100 + channel;
        if (removed[sample]) continue;
        removed[sample] = true;
        ++by_spectrum[spectrum + 7];
        ++by_channel[channel];
        ++by_beam[beam];
      }
    }
  }
  // One excision goes into a tally of its own, whose bins stay narrow.
  std::vector<Excision> apart = without_overlaps(impulses);
  RemovalTally few;
  few.add({apart.back()}, 7);
  apart.pop_back();
  RemovalTally many;
  many.add(apart, 7);
  RemovalTally all;
  all.add(many);
  all.add(few);

  const CauseTally& tally = all.causes[static_cast<int>(Excision::Cause::impulse)];
  check_tally(tally.spectra, by_spectrum);
  check_tally(tally.channels, by_channel);
  CHECK(tally.beams == by_beam);
  CHECK(all.causes[static_cast<int>(Excision::Cause::restless)].beams.empty());
}

TEST_CASE("a tally places a few impulses exactly, and stays small through a night of them") {
  AxisTally tally;
  tally.add({500'000'001, 500'000'004}, 10);
  REQUIRE(tally.runs().size() == 1);
  CHECK(tally.runs().front().places == Range{500'000'001, 500'000'004});

  constexpr Index kCount = 200'000;
  for (Index i = 0; i < kCount; ++i) tally.add(Range{0, 3}.shifted(2999 * i), 1 + i % 2);
  Index total = 0;
  for (const AxisTally::Run& run : tally.runs()) total += run.samples;
  CHECK(total == 30 + kCount / 2 * 9);
  CHECK(tally.runs().size() < AxisTally::kMostRuns);
  CHECK(tally.runs().size() > AxisTally::kMostRuns / 4);
}

TEST_CASE("a channel is flagged if its own beam lacked it for a tenth of the candidate's time") {
  RecentBlanks blanks(64);
  blanks.add(1, {{0, 1000}, {2, 4}});
  blanks.add(1, {{950, 1099}, {10, 12}});
  blanks.add(1, {{1200, 1250}, {20, 24}});
  blanks.add(1, {{1500, 1550}, {22, 64}});
  blanks.add(0, {{1000, 2000}, {63, 64}});
  CHECK(blanks.flagged_channels(1, {1000, 2000}, {0, 64}) == ChannelRuns{{22, 24}});
  CHECK(blanks.flagged_channels(0, {1000, 2000}, {0, 64}) == ChannelRuns{{63, 64}});
  CHECK(blanks.flagged_channels(2, {1000, 2000}, {0, 64}).empty());
  CHECK(blanks.flagged_channels(1, {0, 900}, {0, 64}) == ChannelRuns{{2, 4}});
  blanks.forget_before(1000);
  CHECK(blanks.flagged_channels(1, {0, 900}, {0, 64}).empty());
}

TEST_CASE("impulses do not flag the band that a signal lies in") {
  RecentBlanks blanks(64);
  blanks.add(0, {{0, 1000}, {60, 62}});
  blanks.add(0, {{100, 400}, {0, 16}});
  CHECK(blanks.flagged_channels(0, {0, 1000}, {0, 64}) == ChannelRuns{{0, 16}, {60, 62}});
  CHECK(blanks.flagged_channels(0, {0, 1000}, {4, 20}) == ChannelRuns{{60, 62}});
  blanks.add(0, {{400, 1000}, {0, 64}});
  CHECK(blanks.flagged_channels(0, {0, 1000}, {0, 64}) == ChannelRuns{{60, 62}});
}

TEST_CASE("a flood of short blanks is forgotten before a restless channel is") {
  constexpr auto kFlood = static_cast<Index>(4 * RecentBlanks::kMostPerBeam);
  RecentBlanks blanks(64);
  blanks.add(0, {{0, kFlood}, {5, 6}});
  for (Index i = 0; i < kFlood; ++i) blanks.add(0, {{i, i + 1}, {30, 31}});
  CHECK(blanks.flagged_channels(0, {0, kFlood / 2}, {0, 64}) == ChannelRuns{{5, 6}});
  CHECK(blanks.flagged_channels(0, {kFlood - 100, kFlood}, {0, 64}) == ChannelRuns{{5, 6}, {30, 31}});
}

}  // namespace beamsift::test
