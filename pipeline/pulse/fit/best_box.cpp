// A fit tries thousands of boxcars at each step. So all are first scored roughly, in floats and with the
// trials side by side in vectors. Only the few that may be the best are then scored exactly.

#include "pipeline/pulse/fit/best_box.hpp"

#include "pipeline/pulse/fit/series.hpp"

namespace beamsift {
namespace {

// The trials that are scored side by side.
constexpr int kTrialsAbreast = 4;
using TrialScores = std::array<float, kTrialsAbreast>;

// Some trials' running totals, less the baseline.
struct Totals {
  std::array<float, kTrialsAbreast> sums;
  std::array<unsigned, kTrialsAbreast> counts;  // these may wrap round
};

// Each trial's highest S/N squared against white noise, among the boxcars of one width.
TrialScores peaks_of(std::span<const Totals> totals, Index width) {
  TrialScores peaks{};
  for (Index start = 0; start + width < std::ssize(totals); ++start) {
#pragma GCC unroll 1
    for (int i = 0; i < kTrialsAbreast; ++i) {
      const float sum = totals[start + width].sums[i] - totals[start].sums[i];
      const auto count = static_cast<int>(totals[start + width].counts[i] - totals[start].counts[i]);
      // A box with no samples has no sum, and must not give NaN.
      peaks[i] = greater(sum * std::abs(sum) / (static_cast<float>(count) + 1e-9F), peaks[i]);
    }
  }
  return peaks;
}

// Scores the boxcars of one width on one series exactly, and keeps one in `best` if it is better.
void keep_better(const Series& series, const SeriesRequest& request, Index width, double baseline,
                 double variance, Pulse& best) {
  const double unit = unit_of(request.level);
  double to_beat = best.snr * best.snr * variance;
  for (Index start = 0; start + width <= series.size(); ++start) {
    const Series::Box box = series.inner_box(start, start + width);
    const double excess = box.sum - baseline * box.count;
    // One test, since a branch on the sign of noise cannot be predicted.
    if (excess * std::abs(excess) <= to_beat * box.count * (1 + 1e-12)) continue;
    to_beat = excess * excess / box.count;
    best.snr = std::sqrt(to_beat / variance);
    best.track.time = (static_cast<double>(request.first + start) + static_cast<double>(width) / 2) * unit;
    best.track.delay = static_cast<double>(request.delay) * unit / (1 << kDelayBits);
    best.track.width = static_cast<double>(width) * unit;
    best.valid_fraction = box.count / static_cast<double>(width * (request.end - request.begin));
  }
}

}  // namespace

void move_to_best_box(SeriesReader& answers, int trials, Range widths, const LocalNoise& noise,
                      Pulse& pulse) {
  // Rounding moves a rough score by far less than this share of the best.
  constexpr float kRoughness = 0.002F;
  thread_local std::vector<Totals> totals;
  thread_local std::vector<double> variances;  // [width]
  thread_local std::vector<float> scores;      // [trial][width]
  thread_local Series series;
  SeriesReader again = answers;
  const int level = answers.upcoming().level;
  const double baseline = noise.baseline_on(level);
  variances.clear();
  for (Index width = widths.begin; width < widths.end; ++width)
    variances.push_back(noise.variance(static_cast<double>(width) * unit_of(level)));
  totals.resize(answers.upcoming().length + 1);
  scores.resize(round_up(trials, kTrialsAbreast) * widths.size());

  float top = 0;
  for (int first = 0; first < trials; first += kTrialsAbreast) {
    const int count = std::min(kTrialsAbreast, trials - first);
    for (int i = 0; i < count; ++i) {
      Series::Box total;
      for (Index time = 0; const SeriesSample& sample : answers.next()) {
        total = total + Series::Box::of(sample);
        totals[++time].sums[i] = static_cast<float>(total.sum - baseline * total.count);
        totals[time].counts[i] = static_cast<unsigned>(static_cast<Index>(total.count));
      }
    }
    for (Index width = 0; width < widths.size(); ++width) {
      const TrialScores peaks = peaks_of(totals, widths.begin + width);
      for (int i = 0; i < count; ++i) {
        const float score = peaks[i] / static_cast<float>(variances[width]);
        scores[(first + i) * widths.size() + width] = score;
        top = greater(top, score);
      }
    }
  }

  pulse.snr = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const SeriesRequest& request = again.upcoming();
    const std::span<const SeriesSample> samples = again.next();
    bool totalled = false;
    for (Index width = 0; width < widths.size(); ++width) {
      if (scores[trial * widths.size() + width] < (1 - kRoughness) * top) continue;
      if (!std::exchange(totalled, true)) series.assign(samples);
      keep_better(series, request, widths.begin + width, baseline, variances[width], pulse);
    }
  }
}

}  // namespace beamsift
