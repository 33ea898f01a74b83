#include <deque>

#include "pipeline/pulse/first_pass/seeds.hpp"
#include "pipeline/pulse/fit/series.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/simd.hpp"

namespace beamsift::test {

TEST_CASE("a sample's code is the nearest, and adds neither bias nor much noise") {
  CHECK(decode(encode(kAbsent)) == kAbsent);
  CHECK(value_of(kAbsentCode) == 0);
  double errors = 0;
  double gain = 0;
  for (int sample = 0; sample <= kHistoryLimit; ++sample) {
    const Code code = encode(static_cast<std::int16_t>(sample));
    const int error = decode(code) - sample;
    const int other = value_of(static_cast<Code>(code + (error > 0 ? -1 : 1))) - sample;
    if (std::abs(error) > std::abs(other) || 32 * std::abs(error) > sample + 256 ||
        encode(static_cast<std::int16_t>(-sample)) != -code)
      FAIL("sample " << sample);
    const double weight =
        2 * std::exp(-0.5 * std::pow(sample / 128.0, 2)) / std::sqrt(2 * M_PI) / std::pow(128, 3);
    errors += weight * error * error;
    gain += weight * error * sample;
  }
  CHECK_THAT(errors, near(0.0015, 0.0001));
  CHECK_THAT(gain, near(0, 0.001));
}

TEST_CASE("a series is the plain sum of the samples that the history still holds", "[backend][kernel]") {
  Frame frame = pulse_frame({pulse_header(6, 21), 1});
  Random random(1);
  for (int i = 0; i < 3000; ++i) frame.at(random.integer(0, 5999), random.integer(0, 20)) = NAN;
  for_each_instruction_set([&] {
    FedEngine fed(frame, {.dm_max = 100, .max_width_s = 0.05});
    while (fed.engine.searched() < 6000) fed.step();
    for (int trial = 0; trial < 6; ++trial) {
      const int level = trial % 3;
      const Index end = fed.engine.stored() >> level;
      const Range held = Range{end - fed.plan.history.plain_lengths[level], end}.within({0, end});
      const double band_delay = static_cast<double>(random.integer(0, 1200)) / 4;
      const Range channels{random.integer(0, 8), random.integer(9, 21)};
      const Range times = held.widened(random.integer(300, 340));
      std::vector<SeriesSample> expected(times.size());
      for (Index channel = channels.begin; channel < channels.end; ++channel) {
        const std::vector<SeriesSample> own = fed.series(level, {channel, channel + 1}, held);
        const Index delay = std::llround(band_delay * fed.plan.dispersion.share(channel));
        for (Index i = 0; i < held.size(); ++i) {
          if (level == 0 && held.begin + i < 6000 && std::isnan(frame.at(held.begin + i, 20 - channel)))
            REQUIRE(own[i].count == 0);
          SeriesSample& sum = expected[held.begin + i - delay - times.begin];
          sum = {sum.sum + own[i].sum, sum.count + own[i].count};
        }
      }
      const auto same = [](SeriesSample a, SeriesSample b) { return a.sum == b.sum && a.count == b.count; };
      CHECK(std::ranges::equal(fed.series(level, channels, times, band_delay), expected, same));
    }
  });
}

TEST_CASE("many requests of any band and length are answered in order, and totalled if they ask",
          "[backend][kernel]") {
  constexpr int kChannels = 2000;
  constexpr int kSpectra = 512;
  Frame frame = pulse_frame({pulse_header(kSpectra * 1e-3, kChannels), 5});
  Random random(5);
  for (int i = 0; i < 3000; ++i)
    frame.at(random.integer(0, kSpectra - 1), random.integer(0, kChannels - 1)) = NAN;
  FedEngine fed(frame, {.dm_max = 10, .max_width_s = 0.01});
  fed.step();
  // totals[c][t] is the sum over the channels below c.
  std::vector totals(1, std::vector<SeriesSample>(kSpectra));
  for (int channel = 0; channel < kChannels; ++channel) {
    std::vector<SeriesSample> row = fed.series(0, {channel, channel + 1}, {0, kSpectra});
    for (int time = 0; time < kSpectra; ++time)
      row[time] = {row[time].sum + totals.back()[time].sum, row[time].count + totals.back()[time].count};
    totals.push_back(std::move(row));
  }

  // The answers are more than a GPU returns from one launch.
  std::vector<SeriesRequest> requests;
  std::vector<SeriesSample> expected;
  for (int i = 0; i < 6000; ++i) {
    const bool totalled = i % 3 == 0;
    const auto begin = static_cast<int>(random.integer(0, kChannels - 1));
    const auto end = static_cast<int>(
        random.integer(begin + 1, i % 2 == 0 ? kChannels : std::min(begin + 100, kChannels)));
    const auto length = static_cast<int>(random.integer(1, totalled ? kSeriesSection : 300));
    requests.push_back({random.integer(0, kSpectra - length), 0, 0, 0, begin, end, length, totalled});
    for (Index step = 0; step < length; ++step) {
      if (step == 0 || !totalled) expected.emplace_back();
      const Index time = requests.back().first + step;
      expected.back().sum += totals[end][time].sum - totals[begin][time].sum;
      expected.back().count += totals[end][time].count - totals[begin][time].count;
    }
  }
  const auto same = [](SeriesSample a, SeriesSample b) { return a.sum == b.sum && a.count == b.count; };
  CHECK(std::ranges::equal(fed.engine.sum_series(requests), expected, same));
}

TEST_CASE("cleaned noise has unit variance on every level, and at every DM", "[backend]") {
  const Frame frame = pulse_frame({pulse_header(60, 64), 2});
  FedEngine fed(frame, {.dm_max = 4000});
  while (fed.engine.searched() < 60000) fed.step();
  for (int level = 0; level < fed.plan.level_count(); ++level) {
    double squares = 0;
    double count = 0;
    for (int group = 0; group < 16; ++group) {
      const Index end = 60000 >> level;
      for (const SeriesSample& sample :
           fed.series(level, Range{group, group + 1}.scaled(4), {end - 1000, end}, 10.0 * group)) {
        squares += std::pow(sample.sum / double{kHistorySigma}, 2);
        count += sample.count;
      }
    }
    CAPTURE(level);
    CHECK_THAT(squares / count, near(1, 0.05));
  }
}

TEST_CASE("an erasure takes a track from the fine levels, and no more from the coarse", "[backend][kernel]") {
  const Header header = pulse_header(2, 32);
  const Frame frame = pulse_frame({header, 3, {{0.9, 100, 300, 0.002}}});
  FedEngine fed(frame, {.dm_max = 200, .clean = false});
  while (fed.engine.searched() < 2000) fed.step();
  const double band_delay = fed.plan.dispersion.delay_of(100);
  const auto coarse = [&] { return Series(fed.series(5, {0, 32}, {26, 31}, band_delay / 32)).box(0, 5); };
  const Series::Box before = coarse();
  fed.engine.erase(std::vector{Erasure{896, 904, band_delay, band_delay, 0, 0, 0, 32}});
  const Series fine(fed.series(0, {0, 32}, {800, 1000}, band_delay));
  CHECK(fine.box(97, 103).count == 0);
  CHECK(fine.box(0, 70).count + fine.box(130, 200).count == 140 * 32);
  CHECK(before.sum > 5 * std::sqrt(before.count));
  CHECK(std::abs(coarse().sum) < 3 * std::sqrt(before.count));
  CHECK(coarse().count > 0.95 * before.count);
}

TEST_CASE("looking back shows the history as it was at a mark, whatever has been erased since",
          "[backend][kernel]") {
  const Frame frame = pulse_frame({pulse_header(30, 32), 3});
  const PulseSettings settings{.dm_max = 200, .clean = false};
  FedEngine fed(frame, settings, {.lag = 3});
  FedEngine unmarked(frame, settings);
  const auto all_held = [](FedEngine& some) {
    std::vector<std::pair<int, int>> all;
    for (int level = 0; level < some.plan.level_count(); ++level) {
      const Range times =
          Range{-some.plan.history.plain_lengths[level], 0}.shifted(some.engine.stored() >> level);
      for (const auto& [sum, count] : some.series(level, {0, 32}, times)) all.emplace_back(sum, count);
    }
    return all;
  };
  Random random(5);
  std::deque<std::vector<std::pair<int, int>>> marked;
  const auto look_back = [&] {
    fed.engine.look_back([&] { REQUIRE(std::ranges::equal(all_held(fed), marked.front())); });
    fed.engine.drop_mark();
    marked.pop_front();
  };
  int logged = 0;
  int refused = 0;
  while (fed.engine.searched() < frame.header().spectra) {
    fed.step();
    unmarked.step();
    for (Index i = random.integer(0, 3); i > 0; --i) {
      const double from = static_cast<double>(fed.engine.stored()) - random.real(0, 4000);
      const double delay = random.real(0, 900);
      const auto begin = static_cast<int>(random.integer(0, 31));
      const std::vector erasures{Erasure{from, from + std::exp(random.real(0, 8.5)), delay, delay, 0,
                                         static_cast<int>(random.integer(0, 3)), begin % 2 * begin, 32}};
      refused += fed.engine.can_erase(erasures) ? 0 : 1;
      while (!fed.engine.can_erase(erasures)) look_back();
      logged += marked.empty() ? 0 : 1;
      fed.engine.erase(erasures);
      unmarked.engine.erase(erasures);
    }
    fed.engine.mark();
    marked.push_back(all_held(unmarked));
    while (marked.size() > 3) look_back();
    REQUIRE(std::ranges::equal(all_held(fed), all_held(unmarked)));
  }
  CHECK(logged > 20);
  CHECK(refused > 2);
}

TEST_CASE("looking back undoes an erasure for every series that meets it, however barely",
          "[backend][kernel]") {
  const Frame frame = pulse_frame({pulse_header(8, 32), 3});
  FedEngine fed(frame, {.dm_max = 200, .clean = false}, {.lag = 3});
  while (fed.engine.searched() < 4096) fed.step();
  Random random(6);
  int met = 0;
  for (int trial = 0; trial < 600; ++trial) {
    const double from = static_cast<double>(fed.engine.stored()) - random.real(500, 900);
    const double delay = random.real(0, 400);
    const auto level = static_cast<int>(random.integer(0, 3));
    const Range channels = Range{0, random.integer(1, 4)}.shifted(random.integer(0, 28));
    // The series crosses the erased track, or just misses it.
    const double own_delay = random.real(0, 400);
    const double crossing = from + (delay - own_delay) * fed.plan.dispersion.share(channels.begin);
    const Range times = Range{0, 2}.shifted((std::llround(crossing) >> level) + random.integer(-12, 12));
    const auto counts = [&] {
      std::vector<int> all;
      for (const auto& sample : fed.series(level, channels, times, std::ldexp(own_delay, -level)))
        all.push_back(sample.count);
      return all;
    };
    fed.engine.mark();
    const std::vector<int> before = counts();
    fed.engine.erase(std::vector{Erasure{from, from + 2, delay, delay, 0, 3, static_cast<int>(channels.begin),
                                         static_cast<int>(channels.end)}});
    const std::vector<int> after = counts();
    met += before == after ? 0 : 1;
    fed.engine.look_back([&] { REQUIRE(counts() == before); });
    REQUIRE(counts() == after);
    fed.engine.drop_mark();
  }
  CHECK(met > 30);
}

TEST_CASE("S/N has unit variance in white and in red noise, at every width") {
  Random random(4);
  for (const double redness : {0.0, 0.1, 1.0}) {
    for (const Index width : {1, 3, 8}) {
      constexpr int kDraws = 600;
      double squares = 0;
      for (int draw = 0; draw < kDraws; ++draw) {
        std::vector<SeriesSample> samples(kNoiseSamples);
        double level = 0;
        for (SeriesSample& sample : samples) {
          level = 0.98 * level + redness * random.normal();
          sample = {static_cast<int>(10 * kHistorySigma * (3 + level + random.normal())), 100};
        }
        const Series series(samples);
        const Range box{700, 700 + width};
        const BoxNoise noise = measure_noise(series, width, box.widened(width));
        const Series::Box sum = series.box(box.begin, box.end);
        squares += std::pow(sum.sum - noise.baseline * sum.count, 2) / (sum.count * noise.variance);
      }
      CAPTURE(redness, width);
      CHECK_THAT(std::sqrt(squares / kDraws), near(1, 0.1));
    }
  }
}

TEST_CASE("other pulses do not change the measured noise, however bright they are") {
  Random random(6);
  std::vector<SeriesSample> samples(kNoiseSamples);
  for (SeriesSample& sample : samples) sample = {static_cast<int>(30 * kHistorySigma * random.normal()), 100};
  for (const int sigmas : {30, 1000, 1000000}) {
    samples[100].sum = samples[900].sum = 10 * kHistorySigma * sigmas;
    const BoxNoise noise = measure_noise(Series(samples), 1, {500, 503});
    CAPTURE(sigmas);
    CHECK_THAT(noise.variance, near(9, 1));
    CHECK_THAT(noise.baseline, near(0, 0.03));
  }
}

TEST_CASE("the budget drops the weakest of a crowded class, and never a lone high DM") {
  const PulsePlan plan(pulse_header(100), 1, {.dm_max = 1000}, {});
  std::vector<Pulse> seeds;
  seeds.reserve(101);
  for (int i = 0; i < 100; ++i) seeds.push_back({.track = {100.0 * i, 5, 2, plan.band()}, .snr = 20.0 + i});
  seeds.push_back({.track = {50, plan.dispersion.delay_of(900), 2, plan.band()}, .snr = 9});
  const std::vector<bool> kept = within_budget(plan, seeds, 10);
  for (int i = 0; i <= 100; ++i) CHECK(kept[i] == (i >= 91));
}

}  // namespace beamsift::test
