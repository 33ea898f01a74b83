#include <numbers>

#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"

namespace beamsift::test {
namespace {

constexpr float kLevelError = 0.03F;

// What the judge makes of some beams, whose levels are noise plus mode_at(beam, time). A NaN there is a gap.
struct JudgedModes {
  template <class ModeAt>
  JudgedModes(int chunk, int beams, const ModeAt& mode_at) {
    constexpr int kChannels = 16;
    Random random(chunk);
    std::vector<BandLevel> levels;
    for (Index i = 0; i < Index{beams} * chunk; ++i) {
      const auto level = static_cast<float>(mode_at(i / chunk, i % chunk) + kLevelError * random.normal());
      levels.push_back({level, std::isnan(level) ? NAN : kLevelError, level});
    }
    Bench bench;
    const Index times = std::ssize(levels);
    const Cleaning cleaning{
        .cleaned = {.beams = beams, .channels = kChannels, .chunk = chunk},
        .scales = bench.put(std::vector(Index{beams} * kChannels, ChannelScale{0, 0, 1, 0})),
        .uses = bench.put(std::vector(Index{beams} * kChannels, ChannelUse::used)),
        .levels = bench.put(levels),
        .treatments = bench.room<Treatment>(beams),
        .modes = bench.room<float>(times)};
    pulse_kind()
        .kernels.own(*bench.queue)
        ->judge_common_modes(
            cleaning, {bench.put(std::vector<unsigned>(beams)), bench.put(turns_of(chunk)),
                       bench.room<float>(times), bench.room<Phasor>(times), bench.room<float>(times / 2)});
    treatments = bench.queue->read(cleaning.treatments, beams);
    modes = bench.queue->read(cleaning.modes, times);
  }

  std::vector<Treatment> treatments;
  std::vector<float> modes;
};

}  // namespace

TEST_CASE("the common mode is nothing in noise, the tones of hum, and all of a step", "[backend][kernel]") {
  // The transform has an even number of stages at one length, and an odd number at the next.
  for (const int chunk : {512, 1024, 8192}) {
    const auto hum_at = [](Index time) {
      return 0.2 * std::sin(0.314 * static_cast<double>(time) + 1) +
             0.06 * std::cos(2.9 * static_cast<double>(time));
    };
    const auto step_at = [&](Index time) { return time < chunk / 2 ? -0.5 : 0.5; };
    const Range gap{100, 110};
    const Range spark{300, 302};
    const JudgedModes judged(chunk, 3, [&](Index beam, Index time) -> double {
      if (gap.contains(time)) return NAN;
      return std::array{0.0, hum_at(time) + (spark.contains(time) ? 20 : 0), step_at(time)}[beam];
    });
    CAPTURE(chunk);
    CHECK(judged.treatments[0].mode == CommonMode::none);
    CHECK_FALSE(judged.treatments[0].again);
    CHECK(judged.treatments[1].mode == CommonMode::hum);
    CHECK(judged.treatments[2].mode == CommonMode::whole);
    double hum_error = 0;
    double step_error = 0;
    for (Index time = 0; time < chunk; ++time) {
      hum_error += std::pow(judged.modes[chunk + time] - hum_at(time), 2) / chunk;
      step_error +=
          std::pow(judged.modes[Index{2} * chunk + time] - (gap.contains(time) ? 0 : step_at(time)), 2) /
          chunk;
    }
    // The tones have neither the levels' noise nor the spark. The whole mean has its noise.
    CHECK(std::sqrt(hum_error) < kLevelError / 2);
    CHECK_THAT(std::sqrt(step_error), near(kLevelError, kLevelError / 10));
  }
}

}  // namespace beamsift::test
