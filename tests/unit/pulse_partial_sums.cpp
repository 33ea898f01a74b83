#include <bit>
#include <map>
#include <utility>

#include "pipeline/pulse/first_pass/seeds.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/simd.hpp"

namespace beamsift::test {
namespace {

// Evaluates the plan's tables directly, with no chunks, rings or batches. Each partial sum is defined at
// every time.
class Tables {
 public:
  explicit Tables(const PulsePlan& plan) : plan_(plan) {}

  // The (channel, delay) pairs that a partial sum adds.
  void expand(const PartialSum& partial, int delay, std::multimap<Index, int>& out) const {
    for (const SumPlan::Read& term : terms(partial)) {
      REQUIRE(term.delay >= 0);
      REQUIRE(term.delay <= plan_.sums.longest_delays[term.stage][term.index]);
      if (term.stage == 0) {
        out.emplace(term.index % plan_.header.channels, delay + term.delay);
      } else {
        expand(plan_.sums.stages[term.stage - 1].partials[term.index], delay + term.delay, out);
      }
    }
  }

  // `input` is the partial sum's downsampling level, as [channel][time].
  int sum(const PartialSum& partial, Index time, const std::vector<std::vector<int>>& input) const {
    int total = 0;
    for (const SumPlan::Read& term : terms(partial)) {
      const Index at = time - term.delay;
      if (term.stage > 0) {
        const SumPlan::Stage& stage = plan_.sums.stages[term.stage - 1];
        const double scaled = std::ldexp(sum(stage.partials[term.index], at, input), -stage.shift);
        total += sum_value(sum_code(static_cast<int>(std::floor(scaled + 0.5)), stage.limit));
        continue;
      }
      const std::vector<int>& samples = input[term.index % plan_.header.channels];
      int box = 0;
      for (Index i = std::max<Index>(0, at - (partial.level == 0 ? 1 : 2));
           i <= at && at < std::ssize(samples); ++i)
        box += samples[i];
      total += sum_value(sum_code(static_cast<int>(std::floor(box / 32.0 + 0.5)), 2047));
    }
    return total;
  }

 private:
  std::span<const SumPlan::Read> terms(const PartialSum& partial) const {
    return std::span(plan_.sums.terms).subspan(partial.first_term, partial.terms);
  }

  const PulsePlan& plan_;
};

}  // namespace

TEST_CASE("every searched partial sum adds each channel of its band once, near its true delay") {
  Random random(1);
  for (const Index channels : {16, 37, 129, 1000, 2300}) {
    const Header header = pulse_header(100, channels);
    const PulsePlan plan(header, 1, {.dm_min = channels == 37 ? 200.0 : 0.0, .dm_max = 1500}, {});
    const Tables tables(plan);
    // Each stage can be out by half a sample in its delay, and by a quarter of its step in DM. The steps
    // are 2.16 samples, times these factors from the searched stage back.
    constexpr std::array kFactors{1.5, 3.5, 2.2, 1.4};
    double most = 0;
    double variance = 0;
    for (const double factor : std::span(kFactors).first(plan.sums.stages.size())) {
      most += 0.5 + 2.16 * factor / 4;
      variance += 1.0 / 12 + std::pow(2.16 * factor, 2) / 144;
    }
    double squares = 0;
    double count = 0;
    for (int pick = 0; pick < 100; ++pick) {
      const Index index = random.integer(0, std::ssize(plan.sums.trials) - 1);
      const PartialSum& partial = plan.sums.searched().partials[index];
      const SumPlan::Trial& trial = plan.sums.trials[index];
      std::multimap<Index, int> delays;
      tables.expand(partial, 0, delays);
      const auto arrival = [&](Index channel) {
        const double mhz = header.frequency_mhz(static_cast<double>(channels - 1 - channel));
        return 4148.808 * plan.dispersion.dm_of(trial.delay) / (mhz * mhz) / header.spectrum_s /
               (1 << partial.level);
      };
      double mean_arrival = 0;
      Index expected = trial.channels.begin;
      for (const auto& [channel, delay] : delays) {
        REQUIRE(channel == expected++);
        mean_arrival += arrival(channel) / static_cast<double>(trial.channels.size());
      }
      REQUIRE(expected == trial.channels.end);
      double worst = 0;
      for (const auto& [channel, delay] : delays) {
        const double error = delay - trial.lag + arrival(channel) - mean_arrival;
        worst = std::max(worst, std::abs(error));
        squares += error * error;
        ++count;
      }
      REQUIRE(worst < most);
    }
    CHECK(squares / count < variance);
  }
}

TEST_CASE("the DM steps follow the tolerance, and the levels cover the range") {
  const auto partials = [](double tolerance) {
    return PulsePlan(meerkat_pulse_header(100), 1, {.dm_max = 5000, .tolerance = tolerance}, {}).sums;
  };
  const SumPlan plan = partials(0.03);
  CHECK_THAT(static_cast<double>(partials(0.01).trials.size()) / static_cast<double>(plan.trials.size()),
             near(1.78, 0.03));
  std::map<std::pair<Index, Index>, double> reach;
  for (std::size_t i = 0; i < plan.trials.size(); ++i) {
    const SumPlan::Trial& trial = plan.trials[i];
    double& delay = reach[{trial.channels.begin, trial.channels.end}];
    delay = std::max(delay, trial.delay);
    if (trial.channels.size() == 1024 && trial.delay > 0)
      REQUIRE(trial.delay - plan.trials[i - 1].delay <= 2.17 * (1 << plan.searched().partials[i].level));
  }
  // The whole band, 3 halves, 7 quarters and 23 twelfths.
  CHECK(reach.size() == 34);
  for (const auto& [band, delay] : reach) CHECK_THAT(delay * 306.24e-6, near(21.2, 0.05));
}

TEST_CASE("a stored sum is exact in noise, and keeps its order beyond") {
  for (const int limit : {kSumLimit, kEighthLimit}) {
    for (int sum = -5000; sum <= 5000; ++sum) {
      const int value = sum_value(sum_code(sum, limit));
      CAPTURE(sum);
      REQUIRE(sum_value(sum_code(sum + 1, limit)) >= value);
      REQUIRE(std::abs(value) <= limit);
      REQUIRE(std::abs(value - std::clamp(sum, -limit, limit)) <=
              (std::abs(sum) < 64 ? 0 : std::abs(sum) / 16));
    }
  }
}

TEST_CASE("the batches take every sum once, within their limits") {
  for (const auto& [channels, tolerance] : {std::pair{16, 0.2}, {150, 0.005}, {1000, 0.2}, {2300, 0.03}}) {
    const PulsePlan plan(pulse_header(100, channels), 1, {.dm_max = 1500, .tolerance = tolerance}, {});
    const SumBatches& tables = plan.batches;
    for (std::size_t stage = 0; stage < tables.stages.size(); ++stage) {
      const Range range = tables.stages[stage].batches;
      int sums = 0;
      for (const SumBatch& batch : std::span(tables.batches).subspan(range.begin, range.size())) {
        REQUIRE(batch.first_sum == std::exchange(sums, sums + batch.sums));
        REQUIRE(batch.sums <= kBatchSums);
        if (stage + 1 == tables.stages.size()) {
          REQUIRE(std::ranges::is_sorted(batch.team_edges));
          REQUIRE((batch.team_edges[0] == 0 && batch.team_edges[kBatchTeams] == batch.sums));
        }
        REQUIRE(batch.stretches <= kBatchStretches);
        REQUIRE(batch.stretches *
                    round_up(section_length(plan.chunk, batch.level) + batch.spread, kLineBytes) <=
                kSumBatchBytes);
        int spreads = 0;
        for (const Stretch& stretch :
             std::span(tables.stretches).subspan(batch.first_stretch, batch.stretches)) {
          REQUIRE(stretch.back + (plan.chunk >> batch.level) <= stretch.ring.length);
          REQUIRE(stretch.spreads_before == std::exchange(spreads, spreads + stretch.spread));
        }
        const bool searched = stage + 1 == tables.stages.size();
        REQUIRE(batch.stretches * pass_length(plan.chunk, batch.level, searched) + spreads <= kBatchWords);
      }
      CHECK(sums == std::ssize(plan.sums.stages[stage].partials));
    }
  }
}

TEST_CASE("a pulse's highest peak is at its own DM, whether or not that is a scout's", "[backend][kernel]") {
  PulseScene scene{pulse_header(9, 512), 1};
  const PulseSettings settings{.dm_max = 300};
  const PulsePlan plan(scene.header, 1, settings, {});
  // The first band's trials are the whole band's, on the first level.
  constexpr Index kFirst = 350;
  constexpr Index kPulses = 18;
  REQUIRE(plan.sums.trials[kFirst - kBatchSums].scouted);
  for (Index i = 0; i < kPulses; ++i)
    scene.pulses.push_back({2 + 0.3 * static_cast<double>(i),
                            plan.dispersion.dm_of(plan.sums.trials[kFirst + i].delay), 100, 0.001});
  FedEngine fed(pulse_frame(scene), settings);
  std::vector<Pulse> seeds;
  while (fed.engine.searched() < scene.header.spectra) {
    const Index first = fed.engine.searched();
    std::ranges::copy(seeds_of(plan, fed.step(), first), std::back_inserter(seeds));
  }
  std::array<int, 2> exact{};  // at even and at odd trials
  for (Index i = 0; i < kPulses; ++i) {
    const auto snr_near = [&](const Pulse& seed) {
      const bool is_near = std::abs(seed.track.time - scene.pulses[i].time_s * 1e3) < 20;
      return is_near && seed.track.channels == plan.band() && seed.track.width == 2 ? seed.snr : 0;
    };
    exact[i % 2] +=
        std::ranges::max(seeds, {}, snr_near).track.delay == plan.sums.trials[kFirst + i].delay ? 1 : 0;
  }
  CHECK(std::ranges::min(exact) >= 7);
}

TEST_CASE("no sum is skipped where a peak may be too sharp to show in the next DM") {
  // The share of the searched sums, on that level and at DMs in that range, that are made only near a peak.
  const auto skipped = [](const PulseSettings& settings, int level, Bounds dms) {
    const PulsePlan plan(pulse_header(100, 1024), 1, settings, {});
    const Range searched = plan.batches.stages.back().batches;
    double all = 0;
    double some = 0;
    for (const SumBatch& batch : std::span(plan.batches.batches).subspan(searched.begin, searched.size())) {
      for (const SumPlan::Trial& trial : std::span(plan.sums.trials).subspan(batch.first_sum, batch.sums)) {
        const double dm = plan.dispersion.dm_of(trial.delay);
        if (batch.level != level || dm < dms.low || dm > dms.high) continue;
        ++all;
        some += batch.scout_stride - 1;
      }
    }
    return some / all / 2;
  };
  CHECK(skipped({.dm_max = 2000}, 1, {500, 2000}) > 0.45);
  CHECK(skipped({.dm_max = 2000, .tolerance = 0.05}, 1, {0, 2000}) == 0);
  CHECK(skipped({.dm_max = 2000}, 0, {0, 50}) == 0);
  CHECK(skipped({.dm_max = 2000, .coherent_dm = 1000}, 0, {950, 1050}) == 0);
}

TEST_CASE("the streaming first pass equals its tables summed in one go", "[backend][kernel]") {
  for (const Index channels : {23, 150}) {
    const Header header = pulse_header(3.3, channels);
    const Frame frame = pulse_frame({header, 2, {{1.3, 90, 3000, 0.002}}});
    for_each_instruction_set([&] {
      FedEngine fed(frame, {.dm_max = 200, .snr = 4, .max_width_s = 0.13});
      const PulsePlan& plan = fed.plan;
      const Tables tables(plan);
      std::vector levels(plan.level_count(), std::vector<std::vector<int>>(channels));
      Random random(3);
      std::vector<int> checked(plan.level_count());
      do {
        const Index first = fed.engine.searched();
        const std::vector<Survivor> cells = fed.step();
        for (Index i = 0;
             const std::int16_t sample : first < header.spectra ? fed.cleaned() : std::vector<std::int16_t>{})
          levels[0][i++ / plan.chunk].push_back(zero_if_absent(sample));
        for (int level = 1; level < plan.level_count(); ++level) {
          for (Index channel = 0; channel < channels; ++channel) {
            const std::vector<int>& finer = levels[level - 1][channel];
            std::vector<int>& coarser = levels[level][channel];
            for (std::size_t i = 2 * coarser.size(); i < finer.size(); i += 2)
              coarser.push_back(
                  std::clamp(static_cast<int>(std::floor((finer[i] + finer[i + 1]) * 181 / 256.0 + 0.5)),
                             -32767, 32767));
          }
        }
        for (int level = 0; level < plan.level_count() && first < header.spectra; ++level) {
          const Index channel = random.integer(0, channels - 1);
          const Range times{first >> level, (first + plan.chunk) >> level};
          const auto coded = [](SeriesSample held, int exact) {
            return held.sum == value_of(encode(static_cast<std::int16_t>(exact)));
          };
          REQUIRE(std::ranges::equal(fed.series(level, {channel, channel + 1}, times),
                                     std::span(levels[level][channel]).subspan(times.begin), coded));
        }

        for (const Survivor& cell : cells) {
          const PartialSum& partial =
              plan.sums.searched().partials[static_cast<std::uint32_t>(cell.key) / kCellSize];
          if (!random.chance(0.01 * (1 << 2 * partial.level))) continue;
          const Index start = (first >> partial.level) + (cell.index - partial.cell) * kCellSize;
          int highest = -32768;
          for (Index time = start; time < start + kCellSize; ++time)
            highest = std::max(highest, tables.sum(partial, time, levels[partial.level]));
          REQUIRE(tables.sum(partial, start + static_cast<Index>(cell.key % kCellSize),
                             levels[partial.level]) == highest);
          REQUIRE(highest > 0);
          ++checked[partial.level];
        }
      } while (fed.engine.searched() < header.spectra || !fed.engine.drained());
      CHECK(std::ranges::min(checked) >= 3);
    });
  }
}

}  // namespace beamsift::test
