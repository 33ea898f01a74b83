#include "pipeline/pulse/fit/series.hpp"

#include <array>
#include <limits>
#include <numeric>
#include <optional>

namespace beamsift {
namespace {

struct Spread {
  double mean = 0;
  double variance = 1;
  Index kept = 0;
};

// Sums take this many values side by side, so that they are vectors and do not wait for each other.
constexpr std::size_t kAbreast = 8;
using Abreast = std::array<float, kAbreast>;

// Calls visit(lane, value) for each value.
template <class Visit>
void for_each_abreast(std::span<const float> values, const Visit& visit) {
  const std::size_t whole = values.size() - values.size() % kAbreast;
  for (std::size_t first = 0; first < whole; first += kAbreast) {
#pragma GCC unroll 1
    for (std::size_t lane = 0; lane < kAbreast; ++lane) visit(lane, values[first + lane]);
  }
  for (std::size_t i = whole; i < values.size(); ++i) visit(i - whole, values[i]);
}

double total_of(const Abreast& sums) { return std::reduce(sums.begin(), sums.end(), 0.0); }

// The lowest and the highest value.
std::pair<float, float> extremes_of(std::span<const float> values) {
  Abreast lows;
  Abreast highs;
  lows.fill(INFINITY);
  highs.fill(-INFINITY);
  for_each_abreast(values, [&](std::size_t lane, float value) {
    lows[lane] = lesser(lows[lane], value);
    highs[lane] = greater(highs[lane], value);
  });
  return {std::ranges::min(lows), std::ranges::max(highs)};
}

// The lower quartile, the median and the upper quartile of values whose white noise has a deviation of 1.
// They come from a histogram, which is several times faster than sorting. If outliers make its bins too wide,
// it is made again around the quartiles.
std::array<float, 3> quartiles_of(std::span<const float> values) {
  constexpr int kBins = 256;
  // The bins must be at least this many to a deviation, or to the distance between the quartiles.
  constexpr float kResolution = 16;
  auto [low, high] = extremes_of(values);
  thread_local std::vector<int> bins;
  bins.resize(std::max(bins.size(), values.size()));
  for (;;) {
    const float step = std::max(high - low, 1.0F) / kBins;
    const float per_step = 1 / step;
    for (std::size_t i = 0; i < values.size(); ++i)
      bins[i] = static_cast<int>(lesser(greater((values[i] - low) * per_step, 0), kBins - 1));
    std::array<int, kBins> counts{};
    for (const int bin : std::span(bins).first(values.size())) ++counts[bin];
    std::array<float, 3> quartiles{};
    Index below = 0;
    for (int bin = 0, quarter = 0; quarter < 3; below += counts[bin++]) {
      while (quarter < 3 &&
             below + counts[bin] > std::ssize(values) / 2 + (quarter - 1) * (std::ssize(values) / 4))
        quartiles[quarter++] = low + (static_cast<float>(bin) + 0.5F) * step;
    }
    if (kResolution * step <= std::max(1.0F, quartiles[2] - quartiles[0])) return quartiles;
    low = quartiles[0] - step;
    high = quartiles[2] + step;
  }
}

// Other pulses and interference lie in the tail, which this leaves out.
Spread clipped_spread(std::span<const float> values) {
  const std::array<float, 3> quartiles = quartiles_of(values);
  const float median = quartiles[1];
  const float clip = 4 * std::max(1.0F, (quartiles[2] - quartiles[0]) / 1.349F);
  Abreast sums{};
  Abreast squares{};
  Abreast kept{};
  for_each_abreast(values, [&](std::size_t lane, float value) {
    const float weight = std::abs(value - median) <= clip ? 1 : 0;
    const float distance = weight * (value - median);
    sums[lane] += distance;
    squares[lane] += distance * distance;
    kept[lane] += weight;
  });
  const double sum = total_of(sums);
  const double count = total_of(kept);
  return {median + sum / count, (total_of(squares) - sum * sum / count) / std::max(1.0, count - 1),
          static_cast<Index>(count)};
}

// The boxcars of one width in a series. A thread keeps these arrays, which would otherwise be made for every
// fit.
struct Boxes {
  std::vector<int> starts;
  std::vector<float> sums;
  std::vector<float> counts;
  std::vector<float> roots;   // of the counts
  std::vector<float> values;  // their S/N against white noise

  void resize(Index most) {
    if (most <= std::ssize(starts)) return;
    starts.resize(most);
    for (std::vector<float>* array : {&sums, &counts, &roots, &values}) array->resize(most);
  }
};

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

void Series::assign(std::span<const SeriesSample> samples) {
  totals_.resize(samples.size() + 1);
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
    const Range around = middle.widened(kFlankWidths * width);
    const bool plain = around.begin >= 0 && around.end <= series.size() && !around.overlaps(pulse);
    const Series::Box before =
        plain ? series.inner_box(around.begin, middle.begin) : without_pulse({around.begin, middle.begin});
    const Series::Box after =
        plain ? series.inner_box(middle.end, around.end) : without_pulse({middle.end, around.end});
    const double enough = std::max(1.0, (before.count + after.count) / 4);
    if (before.count < enough || after.count < enough)
      return (before + after).sum / std::max(1.0, (before + after).count);
    return std::max(before.sum * after.count, after.sum * before.count) / (before.count * after.count);
  };

  // The boxes that are clear of the pulse, less the mean level. Floats are enough for those.
  const Series::Box all = without_pulse({0, series.size()});
  const double mean = all.sum / std::max(1.0, all.count);
  const Index stride = ceil_div(width, 2);
  thread_local Boxes room;
  auto& [starts, sums, counts, roots, values] = room;
  room.resize(series.size() / stride + 1);
  Index boxes = 0;
  const Index starts_end = series.size() - width + 1;
  for (const Range side : {Range{0, std::min(pulse.begin - width + 1, starts_end)},
                           Range{round_up(std::max<Index>(0, pulse.end), stride), starts_end}}) {
    for (Index start = side.begin; start < side.end; start += stride, ++boxes) {
      const Series::Box box = series.inner_box(start, start + width);
      starts[boxes] = static_cast<int>(start);
      sums[boxes] = static_cast<float>(box.sum - box.count * mean);
      counts[boxes] = static_cast<float>(box.count);
    }
  }
  const auto [emptiest, fullest] = extremes_of(std::span(counts).first(boxes));
  // Only those that are over a quarter full count.
  const auto is_thin = [least = fullest / 4](float count) { return count <= least; };
  Index full = is_thin(emptiest) ? 0 : boxes;
  for (Index i = full; i < boxes; ++i) {
    if (is_thin(counts[i])) continue;
    starts[full] = starts[i];
    sums[full] = sums[i];
    counts[full++] = counts[i];
  }
  if (full * stride < kFewestBoxes * width) return {};
  for (Index i = 0; i < full; ++i) {
    roots[i] = std::sqrt(counts[i]);
    values[i] = sums[i] / roots[i];
  }
  // An excess within the error of its own estimate is chance, and would only blur the S/N.
  const auto variance_of = [&](const Spread& spread) {
    const double error_squared = 2.0 * static_cast<double>(width) / static_cast<double>(spread.kept * stride);
    const double excess = spread.variance - 1;
    return 1 + (excess > 0 ? std::max(0.0, excess - 2 * error_squared / excess) : 0);
  };

  double level = mean;
  Spread spread = clipped_spread(std::span(values).first(full));
  // Each box may be set against its own flanks instead. They add noise of their own, so they are used only
  // where the baseline clearly wanders, and leave less than this share of the variance.
  constexpr double kWandering = 0.75;
  if (kWandering * spread.variance > 1) {
    for (Index i = 0; i < full; ++i) {
      const double flanks =
          flank_mean(Range{starts[i], starts[i] + width}.widened(pulse.size() / 2 - width / 2));
      values[i] -= roots[i] * static_cast<float>(flanks - mean);
    }
    const Spread near = clipped_spread(std::span(values).first(full));
    if (near.variance < kWandering * spread.variance) {
      spread = near;
      level = flank_mean(pulse);
    }
  }
  Abreast weights{};
  for_each_abreast(std::span(roots).first(full),
                   [&](std::size_t lane, float root) { weights[lane] += root; });
  const double baseline = level + spread.mean * static_cast<double>(full) / total_of(weights);
  return {std::max(baseline, shoulder_height(series, width, pulse)), variance_of(spread)};
}

}  // namespace beamsift
