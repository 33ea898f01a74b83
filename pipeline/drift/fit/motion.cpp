#include "pipeline/drift/fit/motion.hpp"

#include <numbers>
#include <numeric>

#include "pipeline/samples/noise.hpp"

namespace beamsift {
namespace {

// Fits power[row] * profile[channel] to a snippet. Each row's power comes from its samples times `weights`,
// which are the same in all rows. So the powers of a stationary signal are right whatever its shape.
struct StationaryFit {
  StationaryFit(const Snippet& samples, const std::vector<double>& weights) : profile(weights) {
    // Where samples are missing, the powers depend on the profile, and the two are fitted in turn.
    constexpr int kPassesWithGaps = 4;
    const bool gaps = std::ranges::any_of(samples.values, [](float sample) { return std::isnan(sample); });
    for (int pass = 0; pass < (gaps ? kPassesWithGaps : 1); ++pass) {
      fit_powers(samples, weights);
      fit_profile(samples);
    }
  }

  void fit_powers(const Snippet& samples, const std::vector<double>& weights) {
    std::vector<TrialSums> rows(samples.rows);
    for (Index row = 0; row < samples.rows; ++row) {
      double total = 0;
      double variance = 0;
      double response = 0;
      samples.for_valid(row, [&](Index column, double sample) {
        total += weights[column] * sample;
        variance += weights[column] * weights[column];
        response += weights[column] * profile[column];
      });
      if (response > 0)
        rows[row] = {static_cast<float>(total * response / variance),
                     static_cast<float>(response * response / variance)};
    }
    curve = LightCurve(rows);
  }

  void fit_profile(const Snippet& samples) {
    std::vector<double> squares(samples.columns);
    std::ranges::fill(profile, 0);
    for (Index row = 0; row < samples.rows; ++row) {
      const double power = curve.power[row];
      samples.for_valid(row, [&](Index column, double sample) {
        profile[column] += power * sample;
        squares[column] += power * power;
      });
    }
    for (Index column = 0; column < samples.columns; ++column)
      profile[column] /= squares[column] > 0 ? squares[column] : 1;
    weight = std::move(squares);
  }

  LightCurve curve{{}};
  std::vector<double> profile;
  std::vector<double> weight;  // [column]: the sum of the squared powers of its valid rows
};

// The moving profile, `offset` channels from its centre. For a narrow tone that is the response of an FFT's
// channel. Otherwise it is a triangle as wide at half height as the box, since sharp edges would waste the
// S/N of a smooth signal.
double moving_profile(double offset, double width) {
  constexpr double kUnresolved = 2;
  if (width >= kUnresolved) return std::max(0.0, 1 - std::abs(offset) / width);
  const double phase = std::numbers::pi * offset;
  return phase == 0 ? 1 : std::pow(std::sin(phase) / phase, 2);
}

// The sum of the samples with the test's weights.
struct MotionSum {
  double observed = 0;
  double expected = 0;  // if the signal moved as the sky's model does
  double variance = 0;  // if it stands still
};

// `moving` is the sky's model as [row][column], without its power. noise(sigmas) is the variance of a sample
// that holds so much of the signal.
template <class Noise>
MotionSum sum_motion(const Snippet& samples, const std::vector<double>& moving, const LightCurve& along,
                     const Noise& noise) {
  const auto model = [&](Index row, Index column) { return moving[row * samples.columns + column]; };
  std::vector<double> smeared(samples.columns);
  for (Index row = 0; row < samples.rows; ++row) {
    for (Index column = 0; column < samples.columns; ++column)
      smeared[column] += along.share[row] * model(row, column);
  }
  const StationaryFit still(samples, smeared);
  const std::vector<double>& power = still.curve.power;

  // What of the moving profile a stationary one can imitate, and the moving profile's amplitude.
  std::vector<double> imitated(samples.columns);
  double matched = 0;
  double norm = 0;
  for (Index row = 0; row < samples.rows; ++row) {
    samples.for_valid(row, [&](Index column, double sample) {
      const double lit = power[row] * model(row, column);
      imitated[column] += power[row] * lit;
      matched += lit * sample;
      norm += lit * lit;
    });
  }
  if (!(matched > 0)) return {};
  // A channel counts for less if it is noisy. That factor must be the same in all its rows.
  const double usual_power = std::inner_product(power.begin(), power.end(), still.curve.share.begin(), 0.0);
  // The signal's true profile is not the model's, so its faint wings must not outweigh its middle by more.
  constexpr double kMostWorth = 8;
  const double least_noise = noise(usual_power * std::ranges::max(still.profile)) / kMostWorth;
  std::vector<double> worth(samples.columns);
  for (Index column = 0; column < samples.columns; ++column) {
    imitated[column] /= still.weight[column] > 0 ? still.weight[column] : 1;
    worth[column] = 1 / std::max(least_noise, noise(usual_power * still.profile[column]));
  }

  MotionSum sum;
  for (Index row = 0; row < samples.rows; ++row) {
    const auto weight = [&](Index column) {
      return worth[column] * power[row] * (model(row, column) - imitated[column]);
    };
    // The row's power comes from the same samples, so its error adds to the sum's.
    double leak = 0;
    double response = 0;
    samples.for_valid(row, [&](Index column, double sample) {
      sum.observed += weight(column) * sample;
      sum.expected += weight(column) * power[row] * model(row, column);
      leak += weight(column) * still.profile[column];
      response += smeared[column] * still.profile[column];
    });
    leak = response > 0 ? leak * still.curve.trust[row] / response : 0;
    samples.for_valid(row, [&](Index column, double) {
      const double whole = weight(column) - leak * smeared[column];
      sum.variance += whole * whole * noise(power[row] * still.profile[column]);
    });
  }
  sum.expected *= matched / norm;
  return sum;
}

}  // namespace

MotionTest::MotionTest(const DriftPlan& plan, const Hit& hit, std::span<const TrialSums> rows)
    : plan_(plan),
      hit_(hit),
      curve_(rows.subspan(hit.rows.begin, hit.rows.size())),
      width_(std::max(1.0, hit.track.width)),
      // A fit that found next to no drift is tested for one of half a channel and a tenth of its width.
      speed_(std::max(std::abs(hit.track.rate),
                      (0.5 + 0.1 * width_) / static_cast<double>(hit.rows.size() - 1))) {
  // A narrow box that clears itself twice over holds no stationary signal. A wide one may lie anywhere on a
  // still wider signal or a comb, but would have grown to the widest filter before it crossed this many.
  constexpr double kMostWidthsCrossed = 64;
  // The host reads no more for one test, which is 16 MB. A larger signal counts as plainly moving.
  constexpr Index kMostSamples = Index{1} << 22;
  const double crossed = speed_ * curve_.lever();
  if (crossed > (hit.track.wide() ? kMostWidthsCrossed * width_ : 2 * width_ + 4)) return;
  const double farthest_row =
      std::max(curve_.centre, static_cast<double>(hit.rows.size() - 1) - curve_.centre);
  const Index centre = std::llround(turned(0).middle);
  const Range channels =
      Range{centre, centre + 1}.widened(std::llround(std::min(crossed, speed_ * farthest_row) + width_ + 1));
  if (channels.size() * hit.rows.size() <= kMostSamples) region_ = {hit.rows, channels};
}

Track MotionTest::turned(double rate) const {
  const double pivot = plan_.from_middle(hit_.rows.begin) + curve_.centre;
  return {hit_.track.at(pivot) - rate * pivot, rate, hit_.track.width};
}

Motion MotionTest::judge(const Snippet& samples) const {
  if (samples.values.empty()) {
    // A stationary box would hold the signal for this share of the time.
    const double overlap = std::min(0.5, width_ / (speed_ * curve_.lever()));
    return {std::max(0.0, (1 - overlap) * hit_.snr * hit_.snr - kDriftCost)};
  }
  if (speed_ == std::abs(hit_.track.rate)) return {try_rate(samples, hit_.track.rate).evidence};
  return std::ranges::max(try_rate(samples, speed_), try_rate(samples, -speed_), {}, &Motion::evidence);
}

Motion MotionTest::try_rate(const Snippet& samples, double rate) const {
  const Track track = turned(rate);
  std::vector<double> moving;
  moving.reserve(samples.values.size());
  for (Index row = hit_.rows.begin; row < hit_.rows.end; ++row) {
    const double centre = track.at(plan_.from_middle(row));
    for (Index channel = region_.channels.begin; channel < region_.channels.end; ++channel)
      moving.push_back(moving_profile(static_cast<double>(channel) - centre, width_));
  }
  // A signal adds noise of its own: a coherent tone by beating with the noise, and a line that is resolved
  // also by being noise itself.
  const double growth = std::sqrt(2 / degrees_of_freedom(plan_.header));
  const double resolved = std::clamp((width_ - std::max(1.0, speed_) - 1) / 2, 0.0, 1.0);
  const auto [observed, expected, variance] = sum_motion(samples, moving, curve_, [&](double sigmas) {
    const double added = growth * std::max(0.0, sigmas);
    return 1 + added * (2 + resolved * added);
  });
  if (!(variance > 0 && expected > 0)) return {-kDriftCost};

  // A local oscillator is not perfect, so interference may itself creep by a fifth of a channel and a
  // hundredth of its width. A wide box takes any drift on a plateau, where noise may pass for a little of it.
  // All three are judgements, which tests/search/tone_verdicts.cpp holds in place.
  constexpr double kCreepChannels = 0.2;
  constexpr double kCreepWidths = 0.01;
  constexpr double kPlateauShare = 0.15;
  const double crossed = speed_ * static_cast<double>(samples.rows - 1);
  const double excused =
      std::max((kCreepChannels + kCreepWidths * width_) / crossed, hit_.track.wide() ? kPlateauShare : 0);
  const double beyond = std::max(0.0, observed - excused * expected);
  // The box would have found a much faster drift by itself.
  constexpr double kMostFaster = 1.5;
  return {beyond * beyond / variance - kDriftCost, rate * std::min(observed / expected, kMostFaster)};
}

}  // namespace beamsift
