#include "pipeline/drift/calibration/steady_levels.hpp"

#include <numbers>
#include <numeric>
#include <utility>

namespace beamsift {
namespace {

// The sums of the first 0, 1, 2, ... values.
std::vector<double> running_sums(const std::vector<double>& values) {
  std::vector<double> sums(values.size() + 1);
  std::partial_sum(values.begin(), values.end(), sums.begin() + 1);
  return sums;
}

// The scatter of a series' noise, even if a dense comb that drifts adds to it in most of the series.
double quiet_scatter(const std::vector<double>& series) {
  // A block of 64 gives its scatter to 15%, so noise seldom makes two blocks as quiet as this share.
  constexpr Index kLeastBlock = 64;
  constexpr Index kMostBlocks = 8;
  constexpr double kQuieter = 0.6;
  const double overall = scatter_of(series);
  const Index blocks = std::min(std::ssize(series) / kLeastBlock, kMostBlocks);
  if (blocks < 2) return overall;
  const Index size = std::ssize(series) / blocks;
  std::vector<double> scatters;
  for (auto first = series.begin(); std::ssize(scatters) < blocks; first += size)
    scatters.push_back(scatter_of({first, first + size}));
  std::ranges::sort(scatters);
  return scatters[1] < kQuieter * overall ? scatters[1] : overall;
}

// The runs of places that are marked.
std::vector<Range> marked_runs(const std::vector<char>& marks) {
  std::vector<Range> runs;
  for (Index i = 0; i < std::ssize(marks); ++i) {
    if (marks[i] == 0) continue;
    if (runs.empty() || runs.back().end < i) runs.push_back({i, i});
    ++runs.back().end;
  }
  return runs;
}

void set_marks(std::vector<char>& marks, Range places) {
  const Range inside = places.within({0, std::ssize(marks)});
  std::fill_n(marks.begin() + inside.begin, inside.size(), 1);
}

// Marks the places where the quarters differ, on scales from one bin to `widest`. `changes` is
// [quarter][place], and is each quarter's level less the mean of all, with noise of `sigma` in each level.
std::vector<char> mark_changes(std::vector<std::vector<double>> changes, double sigma, Index widest) {
  // Noise passes this chi-squared, of three degrees of freedom, once in 10^7 tries. On a steep slope a bin is
  // 1.3 times noisier, since its middle half is then always the same channels; there it is once in 10^4.
  constexpr double kChanged = 36;
  const Index count = std::ssize(changes.front());
  std::vector<char> marks(count);
  for (Index scale = 1; scale <= std::min(widest, count); scale *= 2) {
    std::vector<double> squares(count - scale + 1);
    for (std::vector<double>& quarter : changes) {
      for (Index i = 0; i < count; ++i) quarter[i] = marks[i] != 0 ? 0 : quarter[i];
      const std::vector<double> sums = running_sums(quarter);
      for (Index i = 0; i + scale <= count; ++i)
        squares[i] += (sums[i + scale] - sums[i]) * (sums[i + scale] - sums[i]);
    }
    for (Index i = 0; i + scale <= count; ++i) {
      if (squares[i] > kChanged * sigma * sigma * static_cast<double>(scale))
        set_marks(marks, {i, i + scale});
    }
  }
  // A wide signal that moves slowly changes on its two flanks, and not on the top between them. So short gaps
  // are closed, again and again as the runs grow.
  for (bool closed = true; std::exchange(closed, false);) {
    const std::vector<Range> runs = marked_runs(marks);
    for (std::size_t i = 1; i < runs.size(); ++i) {
      const Range gap{runs[i - 1].end, runs[i].begin};
      if (gap.size() > std::min(2 * std::min(runs[i - 1].size(), runs[i].size()), 2 * widest)) continue;
      set_marks(marks, gap);
      closed = true;
    }
  }
  // Nor can a few bins between a long run and an end show where the ground is.
  for (const Range run : marked_runs(marks)) {
    const Index few = run.size() > widest ? widest : 0;
    set_marks(marks, {run.begin <= few ? 0 : run.begin, count - run.end <= few ? count : run.end});
  }
  return marks;
}

// The places that straddle the edge of a band whose power varies: a step that is sharp, in the same place in
// several quarters, of different heights in them, and not undone within the width of a signal.
std::vector<Index> fading_edges(const std::vector<std::vector<double>>& changes,
                                const std::vector<double>& levels, double sigma, Index widest) {
  // In standard errors of a step. A fit follows a smaller one as well as it does the noise.
  constexpr double kPlainErrors = 6;
  // On either side, all channels must vary together, which the teeth of a drifting comb do not. In noise, the
  // scatter of 37 places is under one sigma, give or take a fifth.
  constexpr double kEvenScatter = 2;
  const double plain = kPlainErrors * std::numbers::sqrt2 * sigma;
  // Over this many places, the median is that of the band even if a signal lies among them.
  const Index ground = 2 * widest + 1;
  std::vector<std::pair<Index, double>> edges;  // with their heights
  for (Index i = ground; i + ground < std::ssize(levels); ++i) {
    const double rise = levels[i + 1] - levels[i - 1];
    const Index stepping = std::ranges::count_if(changes, [&](const std::vector<double>& quarter) {
      return std::copysign(1.0, rise) * (rise + quarter[i + 1] - quarter[i - 1]) > plain;
    });
    const auto lasts = [&](const std::vector<double>& quarter) {
      const auto at = quarter.begin() + i;
      const double step = at[1] - at[-1];
      if (std::abs(step) < plain / 2) return false;
      return (median_of({at + 1, at + 1 + ground}) - median_of({at - ground, at})) / step > 0.5;
    };
    const auto is_even = [&](const std::vector<double>& quarter) {
      const auto at = quarter.begin() + i;
      return std::max(scatter_of({at + 1, at + 1 + ground}), scatter_of({at - ground, at})) <
             kEvenScatter * sigma;
    };
    if (stepping < 2 || std::ranges::none_of(changes, lasts) || !std::ranges::all_of(changes, is_even))
      continue;
    if (edges.empty() || i - edges.back().first > widest) edges.emplace_back(i, 0);
    if (std::abs(rise) > edges.back().second) edges.back() = {i, std::abs(rise)};
  }
  std::vector<Index> places(edges.size());
  std::ranges::transform(edges, places.begin(), &std::pair<Index, double>::first);
  return places;
}

// A signal only adds power. So a long stretch that changes is still part of the shape where even its highest
// quarter lies below the line between its neighbours, as in a receiver's stopband when the gain of its
// passband varies.
void unmark_dips(std::vector<char>& marks, const std::vector<double>& levels,
                 const std::vector<std::vector<double>>& changes, Index widest) {
  const Index count = std::ssize(levels);
  for (const Range run : marked_runs(marks)) {
    if (run.size() <= widest || run.size() == count) continue;
    const bool has_after = run.end < count;
    const double before = levels[run.begin > 0 ? run.begin - 1 : run.end];
    const double after = has_after ? levels[run.end] : before;
    for (Index i = run.begin; i < run.end; ++i) {
      const double share = static_cast<double>(i - run.begin + 1) / static_cast<double>(run.size() + 1);
      double highest = 0;
      for (const std::vector<double>& quarter : changes) highest = std::max(highest, quarter[i]);
      if (levels[i] + highest < (1 - share) * before + share * after) marks[i] = 0;
    }
  }
}

// Marks what stands out in one or two places from the cubic through the places around it. That finds a slow
// tone even on a steep and curved slope. Beside a step, the surroundings are lopsided instead.
void mark_spikes(const std::vector<double>& levels, double sigma, std::vector<char>& marks) {
  // In standard errors. A place that noise marks costs little, and a tone that is missed loses S/N.
  constexpr double kSpikeErrors = 3;
  // Beside a step, the third difference is at least twice the height that the step shows, and the fifth four
  // times. The fifth serves where the slope itself has a large third.
  constexpr double kMostThird = 1.5;
  constexpr double kMostFifth = 3;
  // In standard errors of a level, which is four or more of the difference that it is compared with.
  constexpr double kStepErrors = 10;
  const Index count = std::ssize(levels);
  // A coarse channel's shape is symmetric about its edges.
  const auto level = [&](Index place) {
    return levels[std::clamp<Index>(place < 0 ? -1 - place : std::min(place, 2 * count - 1 - place), 0,
                                    count - 1)];
  };
  std::vector<char> spikes(count);
  for (const Index size : {1, 2}) {
    const double error = sigma * std::sqrt((1 + 34.0 / 36) / static_cast<double>(size));
    for (Index first = 1; first + size < count; ++first) {
      const auto at = [&](Index step) {
        return (level(first + step * size) + level(first + step * size + size - 1)) / 2;
      };
      const double height = at(0) - (4 * (at(-1) + at(1)) - at(-2) - at(2)) / 6;
      if (height < kSpikeErrors * error) continue;
      const auto across = [&](Index step) { return at(step) - at(-step); };
      if (std::abs(across(2) - 2 * across(1)) < kMostThird * height ||
          std::abs(across(3) - 4 * across(2) + 5 * across(1)) < kMostFifth * height)
        set_marks(spikes, {first, first + size});
    }
  }
  // A step that a bin straddles can still pass for a spike. The slopes beside it then do not join up, even
  // one place farther out, where a tone has ended.
  const auto joins_up = [&](Range run) {
    const double rise = level(run.end) - level(run.begin - 1);
    const double slope =
        (level(run.begin - 1) - level(run.begin - 2) + level(run.end + 1) - level(run.end)) / 2;
    return std::abs(rise - slope * static_cast<double>(run.size() + 1)) <
           std::max(kStepErrors * sigma, std::abs(rise) / 4);
  };
  for (const Range run : marked_runs(spikes)) {
    if (joins_up(run)) {
      set_marks(marks, run);
    } else if (joins_up(run.widened(1))) {
      set_marks(marks, run.widened(1));
    }
  }
}

// Marks the bumps of up to `widest` places that stand alone on level ground. The crests of a ripple do not.
//
//   |  far  | near  | bump  | near  |  far  |     on each side, near and far must agree
std::vector<char> mark_bumps(const std::vector<double>& levels, double sigma, Index widest) {
  // In standard errors. Noise marks a few bins in 10^4, which costs nothing, and the faintest signal that a
  // search reports has twice this.
  constexpr double kBumpErrors = 4;
  // The ground is level if it changes by under this share of the bump's height, and kGroundErrors. On a sine
  // wave it changes by over 0.4 of that height at every scale.
  constexpr double kLevelShare = 0.25;
  constexpr double kGroundErrors = 2;
  constexpr Index kLeastGround = 3;
  const Index count = std::ssize(levels);
  const std::vector<double> sums = running_sums(levels);
  const auto mean = [&](Range places) {
    return (sums[places.end] - sums[places.begin]) / static_cast<double>(places.size());
  };
  std::vector<std::pair<double, Range>> bumps;
  for (Index size = 1; size <= widest;
       size = size == widest ? size + 1 : std::min(widest, size + 1 + size / 3)) {
    const Index ground = std::max(size, kLeastGround);
    const double height_error =
        sigma * std::sqrt(1.0 / static_cast<double>(size) + 1.0 / static_cast<double>(ground));
    const double ground_error = sigma * std::sqrt(2.0 / static_cast<double>(ground));
    for (Index first = kLeastGround; first + size + kLeastGround <= count; ++first) {
      const Range bump{first, first + size};
      const Range left{std::max<Index>(0, first - ground), first};
      const Range right{bump.end, std::min(count, bump.end + ground)};
      const double height = mean(bump) - std::max(mean(left), mean(right));
      if (height < kBumpErrors * height_error) continue;
      const auto is_level = [&](Range near, Index outward) {
        const Range far = near.shifted(outward).within({0, count});
        return far.size() < ground ||
               std::abs(mean(near) - mean(far)) < kLevelShare * height + kGroundErrors * ground_error;
      };
      if (is_level(left, -ground) && is_level(right, ground)) bumps.emplace_back(height / height_error, bump);
    }
  }
  // A bright bump also shows in every wider window, where it is less significant.
  std::ranges::stable_sort(bumps, std::greater{}, &std::pair<double, Range>::first);
  std::vector<char> marks(count);
  for (const auto& [errors, bump] : bumps) {
    if (std::find(marks.begin() + bump.begin, marks.begin() + bump.end, 1) == marks.begin() + bump.end)
      set_marks(marks, bump.widened(1 + bump.size() / 2));
  }
  return marks;
}

// Removes the marked places from both lists.
void drop_marked(const std::vector<char>& marks, std::vector<Index>& bins, std::vector<double>& levels) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < marks.size(); ++i) {
    if (marks[i] != 0) continue;
    bins[kept] = bins[i];
    levels[kept++] = levels[i];
  }
  bins.resize(kept);
  levels.resize(kept);
}

}  // namespace

double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

double scatter_of(const std::vector<double>& series) {
  constexpr double kMedianStepToSigma = 1.4826 / 1.41421356;  // for Gaussian noise
  std::vector<double> steps;
  for (std::size_t i = 1; i < series.size(); ++i) steps.push_back(std::abs(series[i] - series[i - 1]));
  return kMedianStepToSigma * median_of(std::move(steps));
}

std::optional<SteadyLevels> find_steady_levels(std::span<const SteadyBin> bins, Index widest) {
  const Index present = std::ranges::count_if(bins, [](const SteadyBin& bin) {
    return !std::ranges::all_of(bin.quarters, [](float power) { return std::isnan(power); });
  });
  std::vector<int> quarters;  // those that have power in most of the bins
  for (int quarter = 0; quarter < kWindowQuarters; ++quarter) {
    if (2 * std::ranges::count_if(bins, [&](const SteadyBin& bin) { return bin.quarters[quarter] > 0; }) >
        present)
      quarters.push_back(quarter);
  }
  if (quarters.empty()) return std::nullopt;

  SteadyLevels steady{.levels = std::vector<double>(bins.size(), NAN)};
  std::vector<double> levels;  // of the bins in `steady.shape`
  std::vector<std::vector<double>> changes(quarters.size());
  const auto parts = static_cast<double>(quarters.size());
  for (Index bin = 0; bin < std::ssize(bins); ++bin) {
    if (!std::ranges::all_of(quarters, [&](int quarter) { return bins[bin].quarters[quarter] > 0; }))
      continue;
    double level = 0;
    for (std::size_t i = 0; i < quarters.size(); ++i)
      level += changes[i].emplace_back(std::log(bins[bin].quarters[quarters[i]])) / parts;
    for (std::vector<double>& quarter : changes) quarter.back() -= level;
    steady.shape.push_back(bin);
    steady.levels[bin] = levels.emplace_back(level);
  }
  if (2 * std::ssize(levels) <= present) return std::nullopt;

  double variance = 0;  // of one quarter's level
  for (std::vector<double>& quarter : changes) {
    const double gain = median_of(quarter);
    for (double& change : quarter) change -= gain;
    variance +=
        parts > 1 ? std::pow(quiet_scatter(quarter), 2) / (parts - 1) : std::pow(scatter_of(levels), 2);
  }
  // Coarsely quantised samples may show no scatter at all. This is the rounding of a float's logarithm.
  constexpr double kLeastSigma = 1e-5;
  steady.sigma = std::max(std::sqrt(variance / parts), kLeastSigma);

  const double quarter_sigma = steady.sigma * std::sqrt(parts);
  for (const Index place : fading_edges(changes, levels, quarter_sigma, widest))
    steady.fading_edges.push_back(steady.shape[place]);
  std::vector<char> changing = mark_changes(changes, quarter_sigma, widest);
  unmark_dips(changing, levels, changes, widest);
  mark_spikes(levels, steady.sigma, changing);
  drop_marked(changing, steady.shape, levels);
  drop_marked(mark_bumps(levels, steady.sigma, widest), steady.shape, levels);
  return steady;
}

}  // namespace beamsift
