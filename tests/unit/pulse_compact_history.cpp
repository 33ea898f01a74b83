#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/simd.hpp"

namespace beamsift::test {
namespace {

using Row = std::vector<std::int16_t>;

// What is left of the samples once they have been packed.
Row through_blocks(const Row& samples) {
  Row kept;
  for (std::size_t first = 0; first < samples.size(); first += kBlockSamples) {
    PackedBlock block{};
    StepCode code = 0;
    pack_blocks<1>(&samples[first], &block, &code);
    const int step = step_of(code);
    for (int i = 0; i < kBlockSamples; ++i) {
      const auto nibble = static_cast<int>(block.words[i / 8] >> 4 * (i % 8) & 15);
      kept.push_back(nibble == 0 ? kAbsent : static_cast<std::int16_t>((nibble - 8) * step));
    }
  }
  return kept;
}

// One sample for each 2^halvings.
Row merged(const Row& samples, int halvings) {
  Row coarser;
  for (auto first = samples.begin(); first != samples.end(); first += 1 << halvings) {
    const std::span some(first, 1 << halvings);
    int total = 0;
    for (const std::int16_t sample : some) total += zero_if_absent(sample);
    const int sample = halvings == 0 ? total : merged_sample(Index{total}, halvings);
    const double exact = std::clamp(total * std::pow(0.5, halvings / 2.0), -32767.0, 32767.0);
    if (std::abs(sample - exact) > 0.5 + 2e-4 * std::abs(exact)) FAIL(total << " of 2^" << halvings);
    coarser.push_back(std::ranges::count(some, kAbsent) == 1 << halvings ? kAbsent
                                                                         : static_cast<std::int16_t>(sample));
  }
  return coarser;
}

Row sampled_noise(Random& random, Index count) {
  Row samples(count);
  for (std::int16_t& sample : samples) sample = to_history(static_cast<float>(random.normal()));
  return samples;
}

}  // namespace

TEST_CASE("packing adds no bias, and less noise to a wider boxcar") {
  Random random(1);
  const Row samples = sampled_noise(random, 1 << 18);
  const Row kept = through_blocks(samples);
  for (const auto& [width, most] : {std::pair{1, 0.025}, {4, 0.007}, {32, 0.001}}) {
    double total = 0;
    double squares = 0;
    for (std::size_t first = 0; first + width <= samples.size(); ++first) {
      double error = 0;
      for (std::size_t i = first; i < first + width; ++i) error += (kept[i] - samples[i]) / 128.0;
      total += error;
      squares += error * error;
    }
    CAPTURE(width);
    CHECK(squares / width / static_cast<double>(samples.size()) < most);
    CHECK_THAT(total / width / static_cast<double>(samples.size()), near(0, 1e-4));
  }
}

TEST_CASE("a sample of any size keeps its value in a block, and adds little noise beside it") {
  Random random(2);
  for (int size = 600; size < 40000; size += size / 4) {
    Row samples = sampled_noise(random, Index{400} * kBlockSamples);
    for (std::size_t i = 0; i < samples.size(); i += kBlockSamples) {
      samples[i + 5] = static_cast<std::int16_t>(clamp_to(random.chance(0.5) ? size : -size, 32767));
      samples[i + 9] = kAbsent;
    }
    const Row kept = through_blocks(samples);
    double squares = 0;
    for (std::size_t i = 0; i < samples.size(); ++i) {
      if ((kept[i] == kAbsent) != (samples[i] == kAbsent) || 6 * std::abs(kept[i] - samples[i]) > size)
        FAIL("size " << size << ", sample " << i);
      if (i % kBlockSamples != 5) squares += std::pow(zero_if_absent(kept[i]) / 128.0, 2);
    }
    CAPTURE(size);
    CHECK(squares / (400 * 30) < 1.4);
  }
}

TEST_CASE("the compact history holds each sample on the level of its age", "[backend][kernel]") {
  constexpr Index kChannels = 70;
  constexpr Index kSpectra = Index{40} * 1024;
  Frame frame = pulse_frame({pulse_header(kSpectra * 1e-3, kChannels), 1, {{37, 300, 3000, 0.004}}});
  Random random(3);
  for (int i = 0; i < 300; ++i) {
    const Index first = random.integer(0, kSpectra - 200);
    const Index channel = random.integer(0, kChannels - 1);
    for (Index time = first + random.integer(0, 199); time >= first; --time) frame.at(time, channel) = NAN;
  }
  for_each_instruction_set([&] {
    FedEngine fed(frame, {.dm_max = 500, .clean = false, .beam_mib = 1});
    const PulsePlan& plan = fed.plan;
    const int levels = plan.history.compact_levels;
    REQUIRE(levels == plan.level_count() - 1);
    std::vector stored(kChannels, std::vector<Row>(1));  // [channel][level], of any age
    while (fed.engine.searched() < kSpectra) {
      fed.step();
      for (Index i = 0; const std::int16_t sample : fed.cleaned())
        stored[i++ / plan.chunk][0].push_back(sample);
    }
    for (std::vector<Row>& own : stored) {
      own[0] = through_blocks(own[0]);
      while (std::ssize(own) < levels) own.push_back(through_blocks(merged(own.back(), 1)));
    }
    const auto erased = [&](Index channel) {
      const double delay = 1000.3 * plan.dispersion.share(channel);
      return Range{static_cast<Index>(30000 + delay), static_cast<Index>(std::ceil(39500 + delay))};
    };

    for (const bool erases : {false, true}) {
      if (erases) fed.engine.erase(std::vector{Erasure{30000.001, 39499.999, 1000.3, 0, 0, 0, 3, 60}});
      for (int level = 0; level < plan.level_count(); ++level) {
        const auto delay = static_cast<double>(random.integer(0, 2000 >> level));
        const Range times = Range{0, kSpectra >> level}.widened(2001);
        const Range channels{random.integer(0, 2), level % 2 == 0 ? kChannels : 40};
        std::vector<SeriesSample> expected(times.size());
        for (Index channel = channels.begin; channel < channels.end; ++channel) {
          const Index shift = times.begin + std::llround(delay * plan.dispersion.share(channel));
          Index oldest = kSpectra;
          for (int own = 0; own <= level && own < levels; ++own) {
            Row samples = stored[channel][own];
            const Range gone = erased(channel).blocks(1 << own).within({0, std::ssize(samples)});
            if (erases && channel >= 3 && channel < 60)
              std::fill_n(samples.begin() + gone.begin, gone.size(), kAbsent);
            samples = merged(samples, level - own);
            const Index newest = oldest;
            oldest -= Index{plan.history.compact_rings[channel * levels + own].chunks} * plan.chunk;
            for (Index time = oldest >> level; time < newest >> level; ++time) {
              expected[time - shift].sum += zero_if_absent(samples[time]);
              expected[time - shift].count += samples[time] == kAbsent ? 0 : 1;
            }
          }
          REQUIRE(kSpectra - oldest >=
                  std::min<double>(kSpectra, plan.history.reach(level, plan.dispersion.share(channel))));
        }
        CAPTURE(erases, level);
        const auto same = [](SeriesSample a, SeriesSample b) { return a.sum == b.sum && a.count == b.count; };
        CHECK(std::ranges::equal(fed.series(level, channels, times, delay), expected, same));
        // A GPU reads only as much as a short series needs.
        for (Index length = 1; length < kSeriesSection; ++length) {
          const Index first = times.size() - 2001 - random.integer(0, 8000 >> level);
          REQUIRE(std::ranges::equal(
              fed.series(level, channels, Range{0, length}.shifted(times.begin + first), delay),
              std::span(expected).subspan(first, length), same));
        }
      }
    }
  });
}

}  // namespace beamsift::test
