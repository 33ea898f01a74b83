#include "pipeline/pulse/signal/profile.hpp"

#include <numbers>
#include <numeric>

#include "pipeline/pulse/signal/scattering.hpp"

namespace beamsift {

// A Gaussian's full width at half maximum is 2 * sqrt(2 ln 2) of its standard deviations.
constexpr double kFwhmSigmas = 2.3548;
// before() divides by the Gaussian's width and by the smearing, so both are kept above this, in spectra.
constexpr double kLeastWidth = 1e-3;

Profile::Profile(const Header& header, const Dispersion& dispersion, const DispersedPulse& pulse)
    : dispersion_(dispersion),
      top_(header.channels - 1),
      time_(pulse.time_s / header.spectrum_s),
      delay_(dispersion.delay_of(pulse.dm)),
      sigma_(std::max(kLeastWidth, pulse.width_s / header.spectrum_s / kFwhmSigmas)) {
  const auto at = [&](double mhz) {
    return std::clamp(header.reordered(header.channel_at(mhz)), -1.0, static_cast<double>(header.channels));
  };
  channels =
      Range{std::llround(std::ceil(at(pulse.low_mhz))), std::llround(std::floor(at(pulse.high_mhz))) + 1}
          .within({0, header.channels});
  for (Index channel = 0; pulse.scattering_s > 0 && channel < header.channels; ++channel) {
    const double mhz = rising_mhz(header, static_cast<double>(std::max(channel, channels.begin)));
    scattering_.push_back(scattering_at(mhz, pulse.scattering_s, kScatteringMhz) / header.spectrum_s);
  }
}

double Profile::smear(Index channel) const {
  return std::max(kLeastWidth, dispersion_.smear(delay_, {channel, channel + 1}));
}

Range Profile::spectra(Index channel) const {
  // A Gaussian has 6e-7 of its area beyond this many standard deviations from its centre.
  constexpr double kWingSigmas = 5;
  // A scattered pulse has 3e-4 of its area beyond this many scattering times.
  constexpr double kTailTimes = 8;
  const double reach = kWingSigmas * sigma_ + smear(channel) / 2;
  return {std::llround(std::floor(centre(channel) - reach)),
          std::llround(std::ceil(centre(channel) + reach + kTailTimes * scattering(channel)))};
}

double Profile::before(Index channel, double time) const {
  // The Gaussian integrated twice: once for the smearing, and once over time.
  const auto twice = [&](double x) {
    return x * std::erfc(-x / sigma_ / std::numbers::sqrt2) / 2 +
           sigma_ * std::exp(-x * x / (2 * sigma_ * sigma_)) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  };
  const double half = smear(channel) / 2;
  const double x = time - centre(channel);
  double share = twice(x + half) - twice(x - half);
  // Scattering takes tau times the scattered pulse's integral from the Gaussian's double integral.
  if (const double tau = scattering(channel); tau > 0)
    share -= tau * (scattered_before(x + half, sigma_, tau) - scattered_before(x - half, sigma_, tau));
  return share / (2 * half);
}

double Profile::ideal_snr() const {
  if (channels.empty()) return 0;
  const Range window = spectra(0).shifted(-rounded_delay(0)).widened(2);
  std::vector<double> totals(window.size() + 1);
  for (Index channel = channels.begin; channel < channels.end; ++channel) {
    const Range shifted = window.shifted(rounded_delay(channel));
    spread(channel, shifted,
           [&](Index spectrum, double share) { totals[spectrum - shifted.begin + 1] += share; });
  }
  std::partial_sum(totals.begin(), totals.end(), totals.begin());
  double best = 0;
  for (Index width = 1; width <= window.size(); ++width) {
    // Without scattering the profile is nearly symmetric, so the best boxcar is near the middle. With it, the
    // boxcar starts while the pulse rises, within the reach of the Gaussian and the smearing.
    const Index middle = (window.size() - width) / 2;
    const Range near = scattering_.empty() ? Range{middle, middle + 1}.widened(3)
                                           : Range{0, 2 * (std::llround(time_) - window.begin)};
    const Range starts = near.within({0, window.size() - width + 1});
    for (Index start = starts.begin; start < starts.end; ++start)
      best = std::max(best, (totals[start + width] - totals[start]) / std::sqrt(width * channels.size()));
  }
  return best;
}

}  // namespace beamsift
