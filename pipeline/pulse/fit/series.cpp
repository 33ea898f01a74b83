#include "pipeline/pulse/fit/series.hpp"

#include <array>
#include <limits>
#include <optional>

namespace beamsift {
namespace {

struct Spread {
  double mean = 0;
  double variance = 1;
  Index kept = 0;
};

// The lower quartile, the median and the upper quartile of values whose white noise has a deviation of 1.
// They come from a histogram, which is several times faster than sorting. If outliers make its bins too wide,
// it is made again around the quartiles.
std::array<double, 3> quartiles_of(std::span<const double> values) {
  constexpr int kBins = 256;
  // The bins must be at least this many to a deviation, or to the distance between the quartiles.
  constexpr double kResolution = 16;
  double low = values.front();
  double high = low;
  for (const double value : values) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  for (;;) {
    const double step = std::max(high - low, 1.0) / kBins;
    const double per_step = 1 / step;
    std::array<int, kBins> counts{};
    for (const double value : values)
      ++counts[static_cast<int>(std::clamp((value - low) * per_step, 0.0, kBins - 1.0))];
    std::array<double, 3> quartiles{};
    Index below = 0;
    for (int bin = 0, quarter = 0; quarter < 3; below += counts[bin++]) {
      while (quarter < 3 &&
             below + counts[bin] > std::ssize(values) / 2 + (quarter - 1) * (std::ssize(values) / 4))
        quartiles[quarter++] = low + (bin + 0.5) * step;
    }
    if (kResolution * step <= std::max(1.0, quartiles[2] - quartiles[0])) return quartiles;
    low = quartiles[0] - step;
    high = quartiles[2] + step;
  }
}

// Other pulses and interference lie in the tail, which this leaves out.
Spread clipped_spread(std::span<const double> values) {
  const auto [lower, median, upper] = quartiles_of(values);
  const double clip = 4 * std::max(1.0, (upper - lower) / 1.349);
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

Series::Series(std::span<const SeriesSample> samples) : totals_(samples.size() + 1) {
  Box total;
  for (std::size_t i = 0; i < samples.size(); ++i) totals_[i + 1] = total = total + Box::of(samples[i]);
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
  const auto for_each_box = [&](const auto& visit) {
    for (Index start = 0; start + width <= series.size(); start += stride) {
      if (!Range{start, start + width}.overlaps(pulse)) visit(start, series.inner_box(start, start + width));
    }
  };
  double fullest = 0;
  for_each_box([&](Index, Series::Box box) { fullest = std::max(fullest, box.count); });

  // The spread of the boxes that are at least a quarter full, against the level that `mean_at` gives each.
  std::vector<double> values(series.size() / stride + 1);
  Index boxes = 0;
  double weights = 0;
  const auto measure = [&](const auto& mean_at) {
    boxes = 0;
    weights = 0;
    const double full_scale = 1 / std::sqrt(std::max(1.0, fullest));  // most boxes are full
    for_each_box([&](Index start, Series::Box box) {
      if (box.count <= fullest / 4) return;
      const double scale = box.count == fullest ? full_scale : 1 / std::sqrt(box.count);
      values[boxes++] = (box.sum - box.count * mean_at(start)) * scale;
      weights += box.count * scale;
    });
    return boxes * stride < kFewestBoxes * width ? Spread{} : clipped_spread(std::span(values).first(boxes));
  };
  // An excess within the error of its own estimate is chance, and would only blur the S/N.
  const auto variance_of = [&](const Spread& spread) {
    const double error_squared = 2.0 * static_cast<double>(width) / static_cast<double>(spread.kept * stride);
    const double excess = spread.variance - 1;
    return 1 + (excess > 0 ? std::max(0.0, excess - 2 * error_squared / excess) : 0);
  };

  const Series::Box all = without_pulse({0, series.size()});
  double level = all.sum / std::max(1.0, all.count);
  Spread spread = measure([level](Index) { return level; });
  if (spread.kept == 0) return {};
  // Each box may be set against its own flanks instead. They add noise of their own, so they are used only
  // where the baseline clearly wanders, and leave less than this share of the variance.
  constexpr double kWandering = 0.75;
  if (kWandering * spread.variance > 1) {
    const Spread near = measure([&](Index start) {
      return flank_mean(Range{start, start + width}.widened(pulse.size() / 2 - width / 2));
    });
    if (near.variance < kWandering * spread.variance) {
      spread = near;
      level = flank_mean(pulse);
    }
  }
  const double baseline = level + spread.mean * static_cast<double>(boxes) / weights;
  return {std::max(baseline, shoulder_height(series, width, pulse)), variance_of(spread)};
}

}  // namespace beamsift
