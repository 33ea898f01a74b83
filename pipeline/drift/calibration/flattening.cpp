#include "pipeline/drift/calibration/flattening.hpp"

#include <array>
#include <numeric>
#include <tuple>
#include <utility>

namespace beamsift {
namespace {

// The largest sum of 1, 2, 4, ... up to `longest` neighbouring values, over the root of their number.
double largest_run_sum(std::vector<double> values, Index longest) {
  double largest = 0;
  for (Index size = 1; size <= longest && !values.empty(); size *= 2) {
    largest = std::max(largest, *std::ranges::max_element(values) / std::sqrt(static_cast<double>(size)));
    const Index next = std::max<Index>(0, std::ssize(values) - size);
    for (Index i = 0; i < next; ++i) values[i] += values[i + size];
    values.resize(next);
  }
  return largest;
}

// A least-squares polynomial through the levels of some bins, of up to the bandpass's degree. It is kept as a
// sum of the orthogonal polynomials of those bins, which a recurrence gives, so there is no system to solve.
class Arc {
 public:
  // `bins` are in rising order, and not empty.
  Arc(const SteadyLevels& steady, std::span<const Index> bins)
      : covered{bins.front(), bins.back() + 1}, points(std::ssize(bins)) {
    const Index count = std::ssize(bins);
    // A curve would swing freely in a long gap, or through as few points as it has terms.
    terms_ = static_cast<int>(
        std::min<Index>({covered.size() > 2 * count ? 2 : kBandpassTerms, count / 2 + 1, count}));
    std::vector<double> earlier(count);
    std::vector<double> basis(count, 1);
    for (const Index bin : bins) residuals.push_back(steady.levels[bin]);
    double earlier_norm = 1;
    for (int term = 0; term < terms_; ++term) {
      double norm = 0;
      for (Index i = 0; i < count; ++i) {
        norm += basis[i] * basis[i];
        weights_[term] += basis[i] * residuals[i];
        centres_[term] += basis[i] * basis[i] * static_cast<double>(bins[i]);
      }
      weights_[term] /= norm;
      centres_[term] /= norm;
      ratios_[term] = norm / std::exchange(earlier_norm, norm);
      for (Index i = 0; i < count; ++i) {
        residuals[i] -= weights_[term] * basis[i];
        earlier[i] = std::exchange(basis[i], next(term, static_cast<double>(bins[i]), basis[i], earlier[i]));
      }
    }
  }

  // The level at a place that counts in bins.
  double at(double place) const {
    double level = 0;
    double earlier = 0;
    double basis = 1;
    for (int term = 0; term < terms_; ++term) {
      level += weights_[term] * basis;
      earlier = std::exchange(basis, next(term, place, basis, earlier));
    }
    return level;
  }

  Range covered;  // bins
  Index points;   // those of them that it was fitted to
  std::vector<double> residuals;

 private:
  double next(int term, double place, double basis, double earlier) const {
    return (place - centres_[term]) * basis - ratios_[term] * earlier;
  }

  int terms_;
  std::array<double, kBandpassTerms> weights_{};
  std::array<double, kBandpassTerms> centres_{};
  std::array<double, kBandpassTerms> ratios_{};
};

// In standard errors of a level. An arc must leave no run of bins this far off, which is under half of the
// default threshold, and which noise reaches in one fit of 1,000 bins in twenty.
constexpr double kArcErrors = 4.5;
// A step between two bins is sharp if it differs by this from the steps beside it. That difference has 2.2
// times the noise of a level, so this is kArcErrors again.
constexpr double kSharpStepErrors = 10;

// Covers the bins with arcs, in rising order. What one arc does not fit is split at its sharpest step, or
// else in the middle.
void add_arcs(const SteadyLevels& steady, std::span<const Index> bins, std::vector<Arc>& arcs) {
  Arc arc(steady, bins);
  const Index count = std::ssize(bins);
  double misfit = largest_run_sum(arc.residuals, count);
  for (double& residual : arc.residuals) residual = -residual;
  misfit = std::max(misfit, largest_run_sum(std::move(arc.residuals), count));
  if (count == 1 || misfit < kArcErrors * steady.sigma) return arcs.push_back(std::move(arc));

  const auto slope = [&](Index i) {
    return i < 1 || i >= count ? 0
                               : (steady.levels[bins[i]] - steady.levels[bins[i - 1]]) /
                                     static_cast<double>(bins[i] - bins[i - 1]);
  };
  Index split = count / 2;
  double sharpest = kSharpStepErrors * steady.sigma;
  for (Index i = 1; i < count; ++i) {
    const double beside = i == 1           ? slope(i + 1)
                          : i == count - 1 ? slope(i - 1)
                                           : (slope(i - 1) + slope(i + 1)) / 2;
    const double sharpness = std::min(std::abs(slope(i)), std::abs(slope(i) - beside));
    if (sharpness > sharpest) std::tie(split, sharpest) = std::pair(i, sharpness);
  }
  add_arcs(steady, bins.first(split), arcs);
  add_arcs(steady, bins.subspan(split), arcs);
}

// The level of each channel. It runs straight across a gap between arcs, and stays level beyond the ends.
std::vector<float> channel_levels(const std::vector<Arc>& arcs, Index bin_channels, Index channels) {
  std::vector<float> levels(channels);
  const auto width = static_cast<double>(bin_channels);
  Index done = 0;
  for (const Arc& arc : arcs) {
    const Range own = arc.covered.scaled(bin_channels).within({0, channels});
    for (Index channel = own.begin; channel < own.end; ++channel)
      levels[channel] = static_cast<float>(arc.at((static_cast<double>(channel) + 0.5) / width - 0.5));
    const float after = levels[own.begin];
    const float before = done > 0 ? levels[done - 1] : after;
    for (Index channel = done; channel < own.begin; ++channel)
      levels[channel] = std::lerp(
          before, after, static_cast<float>(channel - done + 1) / static_cast<float>(own.begin - done + 1));
    done = own.end;
  }
  std::fill(levels.begin() + done, levels.end(), levels[done - 1]);
  return levels;
}

// The channels where the bins are too coarse for the shape, in rising order: around each place where two arcs
// fail to meet, and under each arc that is too short to mean anything. A bin that straddles an edge may have
// been taken for a signal, so there may be gaps.
std::vector<Range> sharp_edges(const std::vector<Arc>& arcs, double sigma, Index bin_channels,
                               Index channels) {
  constexpr Index kMostBins = 8;
  std::vector<Range> edges;
  const auto add = [&](Range bins) {
    if (bins.size() > kMostBins) return;
    const Range edge = bins.widened(1).scaled(bin_channels).within({0, channels});
    if (!edges.empty() && edges.back().end >= edge.begin) {
      edges.back().end = edge.end;
    } else {
      edges.push_back(edge);
    }
  };
  for (std::size_t i = 1; i < arcs.size(); ++i) {
    const Range gap{arcs[i - 1].covered.end, arcs[i].covered.begin};
    const double middle = static_cast<double>(gap.begin + gap.end - 1) / 2;
    // An arc is less sure the farther it is carried beyond its end.
    const double least = (kArcErrors + 2 * static_cast<double>(gap.size())) * sigma;
    if (std::abs(arcs[i].at(middle) - arcs[i - 1].at(middle)) > least) add(gap);
    if (arcs[i].points <= kBandpassTerms) add(arcs[i].covered);
  }
  return edges;
}

}  // namespace

Flattening::Flattening(Index coarse_size, double max_width)
    : by_channel(coarse_size > 0 && coarse_size < kMinSegment) {
  // A signal that just fills the widest filter also touches a bin on either side.
  double widest = max_width + 2 * kMaxBinChannels;
  // A polyphase filter of n taps has ripples that are an nth of a coarse channel long. This is a quarter of
  // that for 16 taps, so a crest is never taken for a signal.
  constexpr double kRippleShare = 1.0 / 64;
  if (coarse_size > 0) widest = std::min(widest, kRippleShare * static_cast<double>(coarse_size));
  // Bins are as fine beside the widest signal in a small coarse channel as in a large one. With only four
  // bins to a signal, slow tones near the edges of the GBT's 2.9 kHz product lost up to half of their S/N.
  constexpr int kLeastBinsPerSignal = 8;
  widest_signal = std::max(static_cast<int>(widest), kLeastBinsPerSignal);
  bin_channels = by_channel ? 1 : std::min(widest_signal / kLeastBinsPerSignal, kMaxBinChannels);
}

// A signal only adds power. So a fit has failed if the band dips below it, or if it stays above the fit in
// every quarter over more channels than a signal has.
bool Flattening::is_needed(std::span<const float> misfits, std::span<const Segment> support) const {
  // In standard errors. Noise dips so far in one fit of 10^7, and a misfit that stays under it cannot give a
  // candidate. A run of segments as wide as the widest filter has at most eight.
  constexpr double kDipErrors = 6;
  constexpr Index kLongestDip = 8;
  // In standard errors of one quarter. Noise passes it in all four, in two segments, once in 10^9 tries.
  constexpr float kRaisedErrors = 1.5F;
  if (by_channel) return true;
  std::vector<double> dips;
  Index raised = 0;  // channels in the current run of raised segments, after its first
  bool in_run = false;
  for (std::size_t i = 0; i < support.size(); ++i) {
    const std::span<const float> quarters = misfits.subspan(i * kWindowQuarters, kWindowQuarters);
    dips.push_back(-std::reduce(quarters.begin(), quarters.end(), 0.0) / std::sqrt(kWindowQuarters));
    const bool above = std::ranges::max(quarters) > 0 && std::ranges::all_of(quarters, [](float errors) {
                         return errors > kRaisedErrors || errors == 0;
                       });
    raised = above && in_run ? raised + support[i].length : 0;
    in_run = above;
    if (2 * raised > widest_signal) return true;
  }
  return largest_run_sum(std::move(dips), kLongestDip) > kDipErrors;
}

// The logarithm of one channel's mean power.
float Flattening::own_level(std::span<const SteadyBin> bins, Index channels, Index channel) const {
  const Index bin = channel / bin_channels;
  return std::log(bins[bin].channels[channel - bin_start(bin, channels)]);
}

Flattening::Shape Flattening::shape_of(std::span<const SteadyBin> bins, Index channels) const {
  const Index widest = widest_signal / bin_channels;
  const std::optional<SteadyLevels> steady = find_steady_levels(bins, widest);
  if (!steady) return {};
  std::vector<Index> edges = steady->fading_edges;
  if (edges.empty() || by_channel || std::ssize(edges) >= kMostStretches) {
    Shape whole{gains(steady, bins, channels, false)};
    if (!whole.gains.empty()) whole.stretches = {{0, channels}};
    return whole;
  }

  // Each stretch is flattened from the bins that are clear of its edges, and ends at their sharpest steps.
  const auto sharpest_step = [&](Index bin) {
    std::pair<float, Index> sharpest{0, bin * bin_channels};
    for (Index channel = (bin - 1) * bin_channels + 1; channel < (bin + 2) * bin_channels; ++channel) {
      const float step =
          std::abs(own_level(bins, channels, channel) - own_level(bins, channels, channel - 1));
      if (step > sharpest.first) sharpest = {step, channel};
    }
    return sharpest.second;
  };
  Shape shape{std::vector<float>(channels, 1)};
  for (std::size_t i = 0; i <= edges.size(); ++i) {
    const bool last = i == edges.size();
    const Range stretch{i == 0 ? 0 : shape.stretches.back().end, last ? channels : sharpest_step(edges[i])};
    shape.stretches.push_back(stretch);
    const Range clear{i == 0 ? 0 : edges[i - 1] + 2, last ? std::ssize(bins) : edges[i] - 1};
    const Range covered = clear.scaled(bin_channels).within({0, channels});
    const std::span<const SteadyBin> own = bins.subspan(clear.begin, clear.size());
    const std::vector<float> flat = gains(find_steady_levels(own, widest), own, covered.size(), true);
    for (Index channel = stretch.begin; channel < stretch.end && !flat.empty(); ++channel)
      shape.gains[channel] = flat[std::clamp(channel, covered.begin, covered.end - 1) - covered.begin];
  }
  return shape;
}

// Returns none if there is no shape to divide by.
std::vector<float> Flattening::gains(const std::optional<SteadyLevels>& steady,
                                     std::span<const SteadyBin> bins, Index channels,
                                     bool even_if_gentle) const {
  if (!steady || steady->shape.empty()) return {};
  std::vector<float> levels(channels);
  if (by_channel) {
    for (Index channel = 0; channel < channels; ++channel)
      levels[channel] = own_level(bins, channels, channel);
  } else {
    std::vector<Arc> arcs;
    add_arcs(*steady, steady->shape, arcs);
    levels = channel_levels(arcs, bin_channels, channels);
    // Over so small a range, a cubic in the logarithm is a cubic in the power too, which the fit has tried.
    constexpr float kGentleRange = 0.05F;
    const auto [lowest, highest] = std::ranges::minmax(levels);
    if (!even_if_gentle && arcs.size() == 1 && highest - lowest < kGentleRange) return {};

    // At a sharp edge each channel is its own shape, unless it is so bright that it must hold a signal. A
    // channel's mean and a bin's level are different averages of skewed noise, which `offset` reconciles.
    constexpr float kMostOvershoot = 0.25F;  // of the edge's height
    std::vector<double> offsets;
    for (const Index bin : steady->shape) {
      const float* powers = bins[bin].channels;
      const double offset =
          std::log(std::reduce(powers, powers + bin_channels) / static_cast<float>(bin_channels)) -
          steady->levels[bin];
      if (std::isfinite(offset)) offsets.push_back(offset);
    }
    const auto offset = static_cast<float>(median_of(std::move(offsets)));
    for (const Range edge : sharp_edges(arcs, steady->sigma, bin_channels, channels)) {
      const auto [low, high] = std::ranges::minmax(std::span(levels).subspan(edge.begin, edge.size()));
      for (Index channel = edge.begin; channel < edge.end; ++channel) {
        const float own = own_level(bins, channels, channel) - offset;
        if (std::isfinite(own)) levels[channel] = std::min(own, high + kMostOvershoot * (high - low));
      }
    }
  }
  const auto reference = static_cast<float>(steady->levels[steady->shape.front()]);
  for (float& level : levels) level = std::isfinite(level) ? std::exp(reference - level) : 1;
  return levels;
}

}  // namespace beamsift
