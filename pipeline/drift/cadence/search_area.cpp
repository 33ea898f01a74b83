#include "pipeline/drift/cadence/search_area.hpp"

#include "pipeline/samples/noise.hpp"

namespace beamsift {
namespace {

// Of a box's width. The nearest trial then keeps about 95% of a tone's S/N.
constexpr double kTrialStep = 0.25;
constexpr double kMaxAreaTrials = 1 << 20;

// Covers `low` to `high` with values `step` apart, in axes that each reach no farther than `reach` from
// their centres.
std::vector<std::pair<double, TrialAxis>> axes_over(double low, double high, double step, double reach) {
  const Index count = 1 + 2 * std::llround(0.5 * (high - low) / step);
  const Index most = 1 + static_cast<Index>(2 * reach / step);
  std::vector<std::pair<double, TrialAxis>> axes;
  for (Index first = 0; first < count; first += most) {
    const Index size = std::min(most, count - first);
    const double centre = 0.5 * (low + high + step * static_cast<double>(2 * first + size - count));
    axes.emplace_back(
        centre, TrialAxis{static_cast<float>(centre), static_cast<float>(step), static_cast<int>(size)});
  }
  return axes;
}

}  // namespace

SearchArea::SearchArea(const Scan& scan, const Fix& forecast, double width_hz)
    : track_{scan.channel_at(forecast.hz), scan.rate_of(forecast.drift_hz_s),
             width_hz / scan.header.channel_hz()},
      rows_(scan.window_spectra),
      middle_error_(forecast.error_hz / scan.header.channel_hz()),
      rate_error_(rows_ > 1 ? scan.rate_of(forecast.drift_error_hz_s) : 0),
      middle_step_(kTrialStep * std::max({1.0, std::abs(track_.rate), track_.wide() ? track_.width : 0})),
      // A step moves the track's ends as far as a step of the middle does.
      rate_step_(2 * middle_step_ / static_cast<double>(std::max<Index>(rows_ - 1, 1))) {}

bool SearchArea::too_vague() const {
  return (1 + 2 * middle_error_ / middle_step_) * (1 + 2 * rate_error_ / rate_step_) > kMaxAreaTrials;
}

bool SearchArea::misses(Range band) const {
  const double reach =
      middle_error_ +
      0.5 * ((std::abs(track_.rate) + rate_error_) * static_cast<double>(rows_) + track_.width);
  return track_.middle + reach < static_cast<double>(band.begin) ||
         track_.middle - reach > static_cast<double>(band.end);
}

BandGrid SearchArea::grid_at(const DriftPlan& plan, double middle, TrialAxis middles, TrialAxis rates,
                             std::initializer_list<double> widths) const {
  const Index channel = std::llround(middle);
  middles.centre = static_cast<float>(middle - static_cast<double>(channel));
  TrialGrid grid{.first_row = 0,
                 .end_row = static_cast<int>(rows_),
                 .middles = middles,
                 .rates = rates,
                 .max_rate = std::abs(rates.centre) + rates.reach()};
  for (const double width : widths)
    grid.widths[grid.width_count++] = std::min(static_cast<float>(width), plan.max_width);
  return {channel, grid};
}

void SearchArea::add_cover_grids(const DriftPlan& plan, bool every_path, std::vector<BandGrid>& grids) const {
  // It bounds the work for a vague forecast, whose lanes are then wider than the signal.
  constexpr double kMostLanes = 64;
  const auto add = [&](double middle, double rate, double width) {
    const float allowed = std::clamp(static_cast<float>(rate), -plan.max_fit_rate, plan.max_fit_rate);
    grids.push_back(grid_at(plan, middle, {0, 0, 1}, {allowed, 0, 1}, {width}));
  };
  const double width = std::max(track_.width, 1.0);
  add(track_.middle, track_.rate, width);
  grids.back().wants_noise = true;
  const double across = width + 2 * middle_error_;
  if (!every_path) return add(track_.middle, track_.rate, across);
  const auto lanes = static_cast<int>(std::min(std::ceil(across / width), kMostLanes));
  for (int lane = 0; lane < lanes; ++lane) {
    for (const double rate : {track_.rate - rate_error_, track_.rate, track_.rate + rate_error_})
      add(track_.middle + across * ((lane + 0.5) / lanes - 0.5), rate, std::max(width, across / lanes));
  }
}

void SearchArea::add_grids(const DriftPlan& plan, std::vector<BandGrid>& grids) const {
  const double limit = plan.max_fit_rate;
  const double widest = plan.max_width;
  const auto allowed = [&](double rate) { return std::clamp(rate, -limit, limit); };
  const double width = std::max(track_.width, 1.0);
  const auto all_rates = axes_over(allowed(track_.rate - rate_error_), allowed(track_.rate + rate_error_),
                                   rate_step_, widest / static_cast<double>(rows_));
  for (const auto& [middle, middles] :
       axes_over(track_.middle - middle_error_, track_.middle + middle_error_, middle_step_, widest)) {
    for (const auto& [rate, rates] : all_rates) {
      // A width of 0 is the pure tone's, which is as wide as its drift.
      if (track_.wide() || std::abs(width - std::abs(track_.rate)) < 0.25 * width) {
        grids.push_back(grid_at(plan, middle, middles, rates, {width}));
      } else {
        grids.push_back(grid_at(plan, middle, middles, rates, {0, width}));
      }
    }
  }
}

double steady_snr(std::span<const TrialSums> rows) {
  constexpr double kMostAboveMedian = 3;  // sigmas
  std::vector<double> sigmas;
  for (const TrialSums& row : rows) {
    if (row.variance > 0) sigmas.push_back(row.total / std::sqrt(row.variance));
  }
  if (sigmas.empty()) return 0;
  const auto median = sigmas.begin() + std::ssize(sigmas) / 2;
  std::ranges::nth_element(sigmas, median);
  double total = 0;
  double variance = 0;
  for (const TrialSums& row : rows) {
    total += std::min<double>(row.total, (*median + kMostAboveMedian) * std::sqrt(row.variance));
    variance += row.variance;
  }
  return total / std::sqrt(variance);
}

double detection_threshold(double degrees, double chance) {
  double low = 0;
  double high = 64;
  while (high - low > 0.01) {
    const double middle = 0.5 * (low + high);
    (tail_probability(degrees, middle) > chance ? low : high) = middle;
  }
  return high;
}

}  // namespace beamsift
