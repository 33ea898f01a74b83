#include "pipeline/pulse/cleaning/alarms.hpp"
#include "pipeline/pulse/cleaning/median.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"

namespace beamsift::test {
namespace {

// The value of an alarm, from each of its boxes in turn. `groups` is one beam's.
std::uint8_t plain_alarm(const GroupSum* groups, Range spectra) {
  float best = 0;
  for (int length = 1; length <= kGroups; length *= 2) {
    for (int first = 0; first + length <= kGroups; first += (length + 1) / 2) {
      GroupSum box{0, 0};
      for (Index time = spectra.begin; time < spectra.end; ++time) {
        for (int group = first; group < first + length; ++group)
          box = {box.sum + groups[time * kGroups + group].sum,
                 box.count + groups[time * kGroups + group].count};
      }
      best = std::max(best, signed_power(box.sum, box.count));
    }
  }
  return alarm_value(best);
}

}  // namespace

TEST_CASE("every box that reaches the threshold raises its alarms, and no other does", "[backend][kernel]") {
  constexpr int kChunk = 512;
  constexpr int kAlarmedBeams = 6;
  Random random(3);
  // The sums are whole numbers, so they add exactly. The first beam has only noise. The others have boxes
  // near the threshold, of which some end with the chunk, and some lie where samples are missing.
  std::vector<GroupSum> groups(Index{kAlarmedBeams} * kChunk * kGroups);
  for (GroupSum& cell : groups) cell = {static_cast<float>(random.integer(-4, 4)), 64};
  for (Index beam = 1; beam < kAlarmedBeams; ++beam) {
    for (int i = 0; i < 8; ++i) {
      const Index width = Index{1} << random.integer(0, 6);
      const Index length = Index{1} << random.integer(0, width > 8 ? 2 : 5);
      const Index time = i == 0 ? kChunk - width : random.integer(0, kChunk / width - 1) * width;
      const Index group = random.integer(0, kGroups / length - 1) * length;
      const float count = i % 3 == 1 ? 40 : 64;
      const auto sum =
          static_cast<float>(std::ceil(random.real(5.5, 6.5) * std::sqrt(count / (width * length))));
      for (Index row = beam * kChunk + time; row < beam * kChunk + time + width; ++row)
        std::fill_n(&groups[row * kGroups + group], length, GroupSum{sum, count});
    }
  }
  Bench bench;
  const Index count = alarms_in(kChunk);
  const Alarms alarms{bench.put(groups),
                      bench.put(std::vector<std::uint32_t>(Index{kAlarmedBeams} * kChunk)),
                      bench.room<std::uint32_t>(Index{kAlarmedBeams} * kChunk),
                      bench.room<std::uint8_t>(kAlarmedBeams * count),
                      bench.room<int>(kAlarmedBeams),
                      kAlarmedBeams,
                      kChunk};
  std::vector<std::uint8_t> expected;
  for (Index beam = 0; beam < kAlarmedBeams; ++beam) {
    for (int width = 1; width <= kWidestAlarm; width *= 2) {
      for (Index first = 0; first < kChunk; first += (width + 1) / 2)
        expected.push_back(
            plain_alarm(&groups[beam * kChunk * kGroups], Range{first, first + width}.within({0, kChunk})));
    }
  }
  const auto kernels = pulse_kind().kernels.own(*bench.queue);
  kernels->raise_alarms(alarms);
  CHECK(bench.queue->read(alarms.values, kAlarmedBeams * count) == expected);
  CHECK(bench.queue->read(alarms.raised, kAlarmedBeams) == std::vector{0, 1, 1, 1, 1, 1});
  CHECK(std::ranges::count(bench.queue->read(alarms.left, Index{kAlarmedBeams} * kChunk), 0) ==
        Index{kAlarmedBeams} * kChunk);

  // The second beam goes quiet, and the third's alarms have been answered.
  bench.queue->write(alarms.of_beam(1).groups,
                     std::vector(groups.begin(), groups.begin() + Index{kChunk} * kGroups));
  std::fill_n(&expected[count], count, 0);
  bench.queue->write(alarms.of_beam(2).values, std::vector<std::uint8_t>(count, kAnswered + 1));
  kernels->renew_alarms(alarms);
  CHECK(bench.queue->read(alarms.values, kAlarmedBeams * count) == expected);
}

TEST_CASE("the middle of a few values leaves out those that are NaN") {
  Random random(4);
  for (int present = 0; present <= kSlices; ++present) {
    std::vector<float> sorted(present);
    for (float& value : sorted) value = static_cast<float>(random.integer(-9, 9));
    for (int trial = 0; trial < 20; ++trial) {
      float values[kSlices];
      std::fill(std::ranges::copy(sorted, values).out, std::end(values), NAN);
      for (int i = 1; i < kSlices; ++i) std::swap(values[i], values[random.integer(0, i)]);
      std::ranges::sort(sorted);
      const auto [lower, upper] = middle_of(values);
      CAPTURE(sorted);
      CHECK((present == 0 ? std::isnan(lower)
                          : lower == sorted[(present - 1) / 2] && upper == sorted[present / 2]));
    }
  }
}

}  // namespace beamsift::test
