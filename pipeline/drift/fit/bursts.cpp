#include "pipeline/drift/fit/bursts.hpp"

#include "pipeline/drift/fit/light_curve.hpp"

namespace beamsift {
namespace {

// The cost of one more burst, in chi-squared. Noise reaches 5 sigmas in no spectrum of a track.
constexpr double kBurstCost = 25;
// So many bursts are examined, the brightest first. It bounds the samples that are read.
constexpr std::size_t kMostBursts = 16;

}  // namespace

BurstTest::BurstTest(const DriftPlan& plan, const Hit& hit, std::span<const TrialSums> rows)
    : plan_(plan), hit_(hit) {
  std::vector<std::pair<double, Index>> lit;
  SummedRun all;
  SummedRun dark;
  for (Index row = 0; row < std::ssize(rows); ++row) {
    if (rows[row].variance <= 0) continue;
    const double snr = rows[row].total / std::sqrt(rows[row].variance);
    all.extend(rows[row]);
    if (snr > std::sqrt(kBurstCost)) {
      lit.emplace_back(snr, row);
    } else {
      dark.extend(rows[row]);
    }
  }
  if (lit.empty() || all.places.size() < kFewestRowsToDivide || std::ssize(lit) > dark.places.size()) return;

  // The S/N that the other spectra must have. A tone of S/N 10 that fades as Rayleigh's law says leaves them
  // about 7, and a tie goes to the sky. Around brighter bursts they must have more, up to what noise and
  // grazed bursts do not give.
  constexpr double kShareBetween = 0.25;
  constexpr Bounds kSnrBetween{2.5, 5};
  const double needed = std::clamp(kShareBetween * all.snr(), kSnrBetween.low, kSnrBetween.high);
  between_ = std::pow(std::max(0.0, dark.snr()), 2) - needed * needed;
  if (between_ > 0) return;

  std::ranges::sort(lit, std::greater{});
  // Bursts that could not be logged on their own must not take the track's place.
  if (lit.front().first < plan.settings.snr) return;
  lit.resize(std::min(lit.size(), kMostBursts));
  const double reach = 1.5 * hit.track.width + 4;
  for (const auto& [snr, row] : lit) {
    const double centre = hit.track.at(plan.from_middle(row));
    regions_.push_back({{row, row + 1}, {std::llround(centre - reach), std::llround(centre + reach) + 1}});
    amplitudes_.push_back(rows[row].total / rows[row].covered);
  }
}

BurstTest::Result BurstTest::judge(std::span<const Snippet> samples) const {
  Result result;
  if (regions_.empty()) return result;
  // A burst is on the track if both of its ends are within a channel and a half, and this share of the width.
  constexpr double kOnTrackShare = 0.15;
  const double tolerance = 1.5 + kOnTrackShare * hit_.track.width;
  std::vector<Index> on_track;
  for (std::size_t i = 0; i < regions_.size(); ++i) {
    std::vector<TrialSums> channels(samples[i].columns);
    samples[i].for_valid(0, [&](Index column, double sample) {
      channels[column] = {static_cast<float>(sample), 1};
    });
    const Range lit = brightest_run(channels, amplitudes_[i]).places.shifted(regions_[i].channels.begin);
    const Track burst{0.5 * static_cast<double>(lit.begin + lit.end - 1), 0, static_cast<double>(lit.size())};
    const Range row = regions_[i].spectra;
    result.bursts.push_back({.track = burst, .rows = row});
    if (std::abs(burst.middle - hit_.track.at(plan_.from_middle(row.begin))) +
            std::abs(burst.width - hit_.track.width) / 2 <=
        tolerance)
      on_track.push_back(row.begin);
  }
  // Three bursts in successive spectra are a streak, which chance gives forty times more seldom than any
  // three.
  std::ranges::sort(on_track);
  bool streak = false;
  for (std::size_t i = 2; i < on_track.size(); ++i) streak |= on_track[i] == on_track[i - 2] + 2;
  const Index telling = std::ssize(on_track) - (streak ? 2 : 3);
  result.evidence = telling > 0 ? kBurstCost * static_cast<double>(telling) : std::min(between_, -1.0);
  return result;
}

}  // namespace beamsift
