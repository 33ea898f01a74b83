// The parts of the pulse fit that need no samples, each against a plain version or a small case.

#include "pipeline/pulse/fit/best_box.hpp"
#include "pipeline/pulse/verdicts/sifter.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"

namespace beamsift::test {

TEST_CASE("the best boxcar is the first of the best, however faint, bright or patchy the series") {
  Random random(7);
  for (int round = 0; round < 300; ++round) {
    const auto trials = static_cast<int>(random.integer(1, 9));
    const auto length = static_cast<int>(random.integer(8, 90));
    const int channels = round % 2 == 0 ? 4 : 60000;
    const Range widths = Range{0, random.integer(1, 6)}.shifted(random.integer(1, 3));
    const LocalNoise noise{
        random.real(-0.1, 0.1) / std::sqrt(channels), {1, 3, 6}, {1, 1.2, random.real(1.2, 3)}};
    std::vector<SeriesRequest> requests;
    std::vector<SeriesSample> samples;
    for (int trial = 0; trial < trials; ++trial) {
      requests.push_back({100, static_cast<std::uint64_t>(trial) << kDelayBits, 0, 0, 0, channels, length});
      for (int time = 0; time < length; ++time) {
        const auto count = static_cast<int>(random.chance(0.2) ? random.integer(0, 1) : channels);
        const double sum =
            std::sqrt(count) * random.normal() + (round % 3 == 0 && time == 5 ? 200.0 * count : 0);
        // In a narrow band, neighbouring DMs give the same series.
        samples.push_back(trial % 2 == 1 && channels == 4
                              ? samples[samples.size() - length]
                              : SeriesSample{static_cast<int>(sum * kHistorySigma), count});
      }
    }
    Pulse expected;
    for (int trial = 0; trial < trials; ++trial) {
      const Series series{std::span(samples).subspan(Index{trial} * length, length)};
      for (Index width = widths.begin; width < widths.end; ++width) {
        for (Index start = 0; start + width <= length; ++start) {
          const auto [sum, count] = series.box(start, start + width);
          const auto size = static_cast<double>(width);
          const double snr =
              Series::Box{sum - noise.baseline * count, count}.snr() / std::sqrt(noise.variance(size));
          if (snr > expected.snr * (1 + 1e-9))
            expected = {.track = {100 + static_cast<double>(start) + size / 2, 1.0 * trial, size},
                        .snr = snr};
        }
      }
    }
    Pulse found;
    SeriesReader answers(requests.data(), samples.data());
    move_to_best_box(answers, trials, widths, noise, found);
    CAPTURE(round);
    CHECK(found.track == expected.track);
    CHECK_THAT(found.snr, near(expected.snr, 1e-9 * expected.snr + 1e-12));
  }
}

TEST_CASE("recurrence counts the like blips of the last minute, among the latest 2,048") {
  const PulsePlan plan(pulse_header(1000), 1, {.dm_max = 100}, {});
  Random random(8);
  Recurrence recent(plan);
  std::vector<Blip> all;
  for (double time = 0; all.size() < 9000;) {
    // They come fast, and then slowly enough to be forgotten by age.
    time += static_cast<double>(random.integer(0, all.size() < 6000 ? 10 : 400));
    const Blip blip{time, static_cast<double>(random.integer(1, 12)),
                    Range{0, random.integer(1, 30)}.shifted(random.integer(0, 200))};
    const Index alike =
        std::count_if(all.end() - std::min<Index>(std::ssize(all), 2048), all.end(), [&](const Blip& old) {
          return time - old.time <= 60000 &&
                 3 * std::min(old.width, blip.width) >= std::max(old.width, blip.width) &&
                 3 * old.channels.within(blip.channels).size() >=
                     std::max(old.channels.size(), blip.channels.size());
        });
    REQUIRE(recent.count(blip, 5000) == alike);
    REQUIRE(recent.count(blip, 3) == std::min<Index>(alike, 3));
    recent.add(all.emplace_back(blip));
  }
}

TEST_CASE("a burst waits only for a seed that may prove stronger, and a late fit gives no second candidate") {
  const PulsePlan plan(pulse_header(100), 4, {.dm_max = 3000}, {});
  const auto in_beam = [&](Index beam, double snr) {
    return Pulse{.beam = beam,
                 .track = {5000, 800, 10, plan.band()},
                 .snr = snr,
                 .arrival = {5000, 800},
                 .evidence = 50};
  };
  for (const double other_snr : {10.0, 18.0}) {
    PulseSifter sifter(plan);
    std::vector<Index> given{
        std::ssize(sifter.add({.found = {in_beam(0, 20)}, .waiting = {in_beam(1, other_snr)}}))};
    for (int chunk = 0; chunk < 4; ++chunk)
      given.push_back(std::ssize(sifter.add({.waiting = {in_beam(1, other_snr)}})));
    given.push_back(std::ssize(sifter.add({.found = {in_beam(1, other_snr)}})));
    CHECK(given ==
          (other_snr < 12 ? std::vector<Index>{1, 0, 0, 0, 0, 0} : std::vector<Index>{0, 0, 0, 0, 0, 1}));
  }
}

}  // namespace beamsift::test
