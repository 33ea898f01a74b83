// Each sub-band is modelled as its own amplitude times a scattered Gaussian. The amplitudes are linear, and
// are solved for at each step. Levenberg-Marquardt fits the rest: the arrival time, the DM, the Gaussian's
// width and the scattering time.

#include <Eigen/Cholesky>
#include <utility>

#include "pipeline/burst/measurements.hpp"
#include "pipeline/pulse/signal/scattering.hpp"

namespace beamsift {
namespace {

// Across one of 16 sub-bands of an octave, the scattering time changes by under 25%.
constexpr Index kScatteringBands = 16;
// With this many bins across the pulse, scattering is resolved down to a thirtieth of its width.
constexpr double kScatteringWidthBins = 32;
// Scattering is reported if it lowers chi-squared by this much: three standard deviations.
constexpr double kDetectedChi2 = 9;
// The upper limit is where chi-squared has risen by this much: two standard deviations.
constexpr double kLimitChi2 = 4;
// The scattering time is first tried from a fiftieth of the width to four widths, in steps of this factor.
constexpr double kLeastTriedWidths = 0.02;
constexpr double kMostTriedWidths = 4;
constexpr double kTriedFactor = 1.25;

// The arrival time, the DM's offset as a delay across the band, the Gaussian's standard deviation and the
// scattering time. All are in bins.
using BurstShape = Eigen::Vector4d;
enum ShapePart { kArrival, kDmDelay, kSigma, kTau };

struct ShapeFit {
  BurstShape shape;
  double chi2 = 0;
  double tau_error = NAN;
};

class ScatteringModel {
 public:
  ScatteringModel(const SubBands& burst, double mhz)
      : burst_(burst), window_(burst.around(kWidthsBeforePulse, kWidthsAfterPulse)), mhz_(mhz) {}

  double degrees_of_freedom() const {
    return static_cast<double>((window_.size() - 1) * std::ssize(burst_.bands) -
                               BurstShape::SizeAtCompileTime);
  }

  // Climbs from `shape`. The scattering time stays as it is unless `free_tau`.
  ShapeFit fit(BurstShape shape, bool free_tau) const {
    // The fit ends when a step gains less than a thousandth of what noise gives to one parameter.
    constexpr double kSettledChi2 = 1e-3;
    constexpr int kMostSteps = 40;
    constexpr double kMostDamping = 1e6;
    const double nudge = 1e-4 * burst_.width;
    Eigen::VectorXd now = residuals(shape);
    Eigen::Matrix4d curvature;
    double damping = 1e-3;
    for (int step = 0; step < kMostSteps; ++step) {
      Eigen::MatrixX4d slopes = Eigen::MatrixX4d::Zero(now.size(), 4);
      for (int part = 0; part < (free_tau ? 4 : 3); ++part)
        slopes.col(part) = (residuals(shape + nudge * BurstShape::Unit(part)) - now) / nudge;
      curvature = slopes.transpose().lazyProduct(slopes);
      const BurstShape gradient = slopes.transpose().lazyProduct(now);
      double gain = 0;
      while (gain == 0 && damping < kMostDamping) {
        Eigen::Matrix4d damped = curvature;
        damped.diagonal() *= 1 + damping;
        const BurstShape next = shape - damped.ldlt().solve(gradient);
        Eigen::VectorXd then = residuals(next);
        const bool better = then.squaredNorm() < now.squaredNorm();
        damping *= better ? 0.1 : 10;
        if (!better) continue;
        gain = now.squaredNorm() - then.squaredNorm();
        shape = next;
        now.swap(then);
      }
      if (gain < kSettledChi2) break;
    }
    const BurstShape covariances = curvature.ldlt().solve(BurstShape::Unit(kTau).eval());
    return {shape, now.squaredNorm(), std::sqrt(covariances[kTau])};
  }

 private:
  Eigen::VectorXd residuals(const BurstShape& shape) const {
    // Each channel's delay was rounded to a whole spectrum, which smears by up to a bin. It is given half of
    // that variance, since spectra may be finer than bins and the free width takes up the rest.
    constexpr double kRoundingVariance = 1.0 / 24;
    Eigen::VectorXd all(window_.size() * std::ssize(burst_.bands));
    Eigen::VectorXd model(window_.size());
    for (Index first = 0; const SubBands::Band& band : burst_.bands) {
      const double arrival =
          shape[kArrival] + band.late + shape[kDmDelay] * burst_.dm_per_bin() * band.delay_per_dm;
      const double sigma =
          std::sqrt(shape[kSigma] * shape[kSigma] + band.smear * band.smear / 12 + kRoundingVariance);
      const double tau = scattering_at(band.mhz, std::abs(shape[kTau]), mhz_);
      const auto before = [&](Index bin) {
        return scattered_before(static_cast<double>(window_.begin + bin) - arrival, sigma, tau);
      };
      double so_far = before(0);
      for (Index i = 0; i < window_.size(); ++i) {
        const double through = before(i + 1);
        model[i] = through - std::exchange(so_far, through);
      }
      const Eigen::VectorXd data =
          Eigen::Map<const Eigen::VectorXf>(&band.values[window_.begin], window_.size()).cast<double>();
      const double energy = model.squaredNorm();
      all.segment(first, window_.size()) =
          data - model * (energy > 0 ? std::max(data.dot(model), 0.0) / energy : 0);
      first += window_.size();
    }
    return all;
  }

  const SubBands& burst_;
  Range window_;
  double mhz_;
};

}  // namespace

Scattering fit_scattering(const DedispersedCutout& cutout, const PulseValues& pulse) {
  // A Gaussian's best boxcar is 2.8 of its standard deviations wide.
  constexpr double kBoxcarSigmas = 2.8;
  const SubBands burst(cutout, pulse, kScatteringBands, kScatteringWidthBins);
  Scattering result{.mhz = (pulse.band_low_mhz + pulse.band_high_mhz) / 2};
  const ScatteringModel model(burst, result.mhz);

  // Each fit starts from the one before. The width starts away from 0, where chi-squared has no slope in it.
  const double least_sigma = kLeastTriedWidths * burst.width;
  std::vector<ShapeFit> tried{model.fit({burst.centre, 0, burst.width / kBoxcarSigmas, 0}, false)};
  for (int step = 0; std::pow(kTriedFactor, step) * kLeastTriedWidths < kMostTriedWidths; ++step) {
    BurstShape start = tried.back().shape;
    start[kSigma] = std::max(std::abs(start[kSigma]), least_sigma);
    start[kTau] = std::pow(kTriedFactor, step) * kLeastTriedWidths * burst.width;
    tried.push_back(model.fit(start, false));
  }
  const auto lowest = std::ranges::min_element(tried, {}, &ShapeFit::chi2);
  const ShapeFit best = model.fit(lowest->shape, lowest != tried.begin());
  result.reduced_chi2 = best.chi2 / model.degrees_of_freedom();
  // A model that fits badly must gain more, and has larger errors.
  const double misfit = std::max(result.reduced_chi2, 1.0);
  const double error = best.tau_error * std::sqrt(misfit);
  // A profile that is no scattered Gaussian may gain by a tail whose length it leaves open.
  if (tried.front().chi2 - best.chi2 >= kDetectedChi2 * misfit && error < std::abs(best.shape[kTau])) {
    result.time_s = std::abs(best.shape[kTau]) * burst.bin_s;
    result.error_s = error * burst.bin_s;
    return result;
  }
  const auto excluded = std::find_if(
      lowest, tried.end(), [&](const ShapeFit& one) { return one.chi2 > best.chi2 + kLimitChi2 * misfit; });
  // Under half a spectrum, the limit would rest on how the recorder and the dedispersion smear, not on the
  // burst.
  if (excluded != tried.end())
    result.limit_s = std::max(excluded->shape[kTau] * burst.bin_s, cutout.header.spectrum_s / 2);
  return result;
}

}  // namespace beamsift
