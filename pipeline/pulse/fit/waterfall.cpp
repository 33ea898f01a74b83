#include "pipeline/pulse/fit/waterfall.hpp"

#include <array>
#include <numeric>

namespace beamsift {
namespace {

// A Gaussian of this standard deviation has 97% of its S/N squared in one sample, if it is centred there.
constexpr double kNarrowestSigma = 0.35;
// Beyond this many standard deviations, a Gaussian is under 1/2,000 of its peak.
constexpr double kTemplateSigmas = 4;

}  // namespace

SweepFitter::SweepFitter(std::span<const LitPiece> pieces, std::vector<double> levers)
    : pieces_(pieces), levers_(std::move(levers)) {
  for (const LitPiece& piece : pieces) {
    const double count = std::ranges::max(piece.samples, {}, &Series::Box::count).count;
    weights_.push_back(piece.amplitude * piece.amplitude * count + 1e-30);
  }
  const double total = std::reduce(weights_.begin(), weights_.end());
  for (std::size_t i = 0; i < pieces.size(); ++i) pivot_ += (weights_[i] /= total) * levers_[i];
  for (std::size_t i = 0; i < pieces.size(); ++i) spread_ += weights_[i] * std::pow(levers_[i] - pivot_, 2);
  spread_ = pieces.size() > 1 ? std::sqrt(spread_) : 0;
}

double SweepFitter::score(const Sweep& sweep) const {
  const double curvature = 0.5 / (sweep.sigma * sweep.sigma);
  const double ratio_step = std::exp(-2 * curvature);
  const double reach = kTemplateSigmas * sweep.sigma + 0.5;
  Series::Box total;
  for (std::size_t i = 0; i < pieces_.size(); ++i) {
    const LitPiece& piece = pieces_[i];
    const double centre = sweep.time + sweep.slope * levers_[i] - piece.lag - 0.5;
    const Range times = Range{std::llround(centre - reach), std::llround(centre + reach) + 1}.within(
        {0, std::ssize(piece.samples)});
    if (times.empty()) continue;
    // Each value of a Gaussian is the last times a ratio, and each ratio is the last times a constant.
    const double offset = static_cast<double>(times.begin) - centre;
    double value = piece.amplitude * std::exp(-curvature * offset * offset);
    double ratio = std::exp(-curvature * (2 * offset + 1));
    for (Index time = times.begin; time < times.end; ++time, value *= ratio, ratio *= ratio_step)
      total = total + Series::Box{value * piece.samples[time].sum, value * value * piece.samples[time].count};
  }
  return total.sum > 0 ? total.sum * total.sum / total.count : 0;
}

Sweep SweepFitter::along_lags(double time, double sigma) const {
  double mean = 0;
  double covariance = 0;
  for (std::size_t i = 0; i < pieces_.size(); ++i) {
    mean += weights_[i] * pieces_[i].lag;
    covariance += weights_[i] * pieces_[i].lag * (levers_[i] - pivot_);
  }
  const double slope = spread_ > 0 ? covariance / (spread_ * spread_) : 0;
  return {time + mean - slope * pivot_, slope, sigma};
}

// Takes one parameter at a time to the top of a parabola through three trials. The slope turns about the
// pivot, so the three are nearly independent, and a few rounds are enough.
Sweep SweepFitter::climb(const Sweep& start, bool turns) const {
  constexpr int kMostClimbRounds = 8;
  constexpr double kSettledGain = 0.05;  // in chi-squared: a fifth of a standard deviation
  // It may not leave the light that it started on for something brighter nearby. These are in its first
  // sigmas.
  constexpr double kFarthest = 2;
  constexpr double kWidest = 1.5;
  const double first_sigma = std::max(start.sigma, 2 * kNarrowestSigma);
  Sweep sweep = start;
  const auto moved = [&](int parameter, double by) {
    Sweep trial = sweep;
    if (parameter == 0) trial.time += by * sweep.sigma;
    if (parameter == 1)
      trial.sigma = std::clamp(sweep.sigma * std::exp(by), kNarrowestSigma, kWidest * first_sigma);
    if (parameter == 2) {
      trial.slope += by * sweep.sigma / spread_;
      trial.time -= by * sweep.sigma / spread_ * pivot_;
    }
    const double turned = trial.slope - start.slope;
    const double strayed = std::hypot(trial.time - start.time + turned * pivot_, turned * spread_);
    trial.score = score(trial) * (strayed > kFarthest * first_sigma ? 0 : 1);
    return trial;
  };
  sweep = moved(1, 0);
  std::array steps{0.3, 0.3, 0.3};
  for (int round = 0; round < kMostClimbRounds; ++round) {
    const double before = sweep.score;
    for (int parameter = 0; parameter < (turns && spread_ > 0 ? 3 : 2); ++parameter) {
      double& step = steps[parameter];
      const Sweep low = moved(parameter, -step);
      const Sweep high = moved(parameter, step);
      const double bend = 2 * sweep.score - low.score - high.score;
      const double top = std::clamp((high.score - low.score) / (2 * std::max(bend, 1e-9)), -2.0, 2.0);
      sweep = std::ranges::max(std::array{sweep, low, high, moved(parameter, top * step)}, {}, &Sweep::score);
      step *= std::clamp(std::abs(top), 0.25, 1.0);
    }
    if (sweep.score - before < kSettledGain) break;
  }
  return sweep;
}

}  // namespace beamsift
