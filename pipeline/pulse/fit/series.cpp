#include "pipeline/pulse/fit/series.hpp"

#include <limits>
#include <optional>

namespace beamsift {
namespace {

struct Spread {
  double mean = 0;
  double variance = 1;
  Index kept = 0;
};

// Other pulses and interference lie in the tail, which this leaves out. Reorders the values.
Spread clipped_spread(std::vector<double>& values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  const auto upper = middle + std::ssize(values) / 4;
  const auto lower = middle - std::ssize(values) / 4;
  std::ranges::nth_element(values, middle);
  const double median = *middle;
  std::nth_element(values.begin(), lower, middle);
  std::nth_element(middle, upper, values.end());
  const double clip = 4 * std::max(1.0, (*upper - *lower) / 1.349);
  double sum = 0;
  double squares = 0;
  Index kept = 0;
  for (const double value : values) {
    if (std::abs(value - median) > clip) continue;
    sum += value - median;
    squares += (value - median) * (value - median);
    ++kept;
  }
  const auto count = static_cast<double>(kept);
  return {median + sum / count, (squares - sum * sum / count) / std::max(1.0, count - 1), kept};
}

// What both sides of the pulse are surely above. The top of a rare, long swell is no pulse.
double shoulder_height(const Series& series, Index width, Range pulse) {
  constexpr double kSureSigmas = 2.5;
  std::optional<double> height;
  for (const Series::Box& side :
       {series.box(pulse.begin - 2 * width, pulse.begin), series.box(pulse.end, pulse.end + 2 * width)}) {
    if (side.count == 0) continue;
    const double sure = (side.sum - kSureSigmas * std::sqrt(side.count)) / side.count;
    height = std::min(height.value_or(sure), sure);
  }
  return height.value_or(-std::numeric_limits<double>::infinity());
}

}  // namespace

Series::Series(std::span<const SeriesSample> samples) {
  totals_.reserve(samples.size() + 1);
  totals_.emplace_back();
  for (const SeriesSample& sample : samples) totals_.push_back(totals_.back() + Box::of(sample));
}

BoxNoise measure_noise(const Series& series, Index width, Range pulse) {
  constexpr Index kFewestBoxes = 5;
  constexpr Index kFlankWidths = 6;
  const auto without_pulse = [&](Range range) {
    const Range inside = range.within(pulse);
    return series.box(range.begin, range.end) -
           (inside.empty() ? Series::Box{} : series.box(inside.begin, inside.end));
  };
  // The higher of the two, so that the edge of a step or a dip is no pulse.
  const auto flank_mean = [&](Range middle) {
    const Series::Box before = without_pulse({middle.begin - kFlankWidths * width, middle.begin});
    const Series::Box after = without_pulse({middle.end, middle.end + kFlankWidths * width});
    const double enough = std::max(1.0, (before.count + after.count) / 4);
    if (before.count < enough || after.count < enough)
      return (before + after).sum / std::max(1.0, (before + after).count);
    return std::max(before.sum / before.count, after.sum / after.count);
  };

  const Index stride = ceil_div(width, 2);
  std::vector<Index> starts;
  double fullest = 0;
  for (Index start = 0; start + width <= series.size(); start += stride) {
    if (Range{start, start + width}.overlaps(pulse)) continue;
    starts.push_back(start);
    fullest = std::max(fullest, series.box(start, start + width).count);
  }
  std::erase_if(starts, [&](Index start) { return series.box(start, start + width).count <= fullest / 4; });
  if (std::ssize(starts) * stride < kFewestBoxes * width) return {};

  // Against the mean of the whole series, and against that of each box's flanks.
  const Series::Box all = without_pulse({0, series.size()});
  std::vector<double> far;
  std::vector<double> near;
  double weights = 0;
  for (const Index start : starts) {
    const Series::Box box = series.box(start, start + width);
    const double weight = std::sqrt(box.count);
    far.push_back(box.sum / weight - weight * all.sum / all.count);
    near.push_back(box.sum / weight -
                   weight * flank_mean(Range{start, start + width}.widened(pulse.size() / 2 - width / 2)));
    weights += weight;
  }
  const double mean_weight = weights / static_cast<double>(starts.size());
  const Spread far_spread = clipped_spread(far);
  const Spread near_spread = clipped_spread(near);
  // Flanks add noise of their own, so they are used only where the baseline clearly wanders.
  const bool wanders = near_spread.variance < 0.75 * far_spread.variance;
  const Spread& spread = wanders ? near_spread : far_spread;

  // An excess within the error of its own estimate is chance, and would only blur the S/N.
  const double error_squared = 2.0 * static_cast<double>(width) / static_cast<double>(spread.kept * stride);
  const double excess = spread.variance - 1;
  const double baseline = (wanders ? flank_mean(pulse) : all.sum / all.count) + spread.mean / mean_weight;
  return {std::max(baseline, shoulder_height(series, width, pulse)),
          1 + (excess > 0 ? std::max(0.0, excess - 2 * error_squared / excess) : 0)};
}

}  // namespace beamsift
