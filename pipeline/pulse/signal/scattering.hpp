#pragma once

// Scattering by a thin screen: the pulse is convolved with exp(-t / tau), where the scattering time tau goes
// as the frequency to the power of -4. Test pulses and the measurement of bursts share this model.

#include <cmath>
#include <numbers>

namespace beamsift {

// The frequency at which the settings and the logs quote an injected pulse's scattering time.
constexpr double kScatteringMhz = 1000;

// The scattering time at `mhz`, of a pulse that has `time` at `its_mhz`.
inline double scattering_at(double mhz, double time, double its_mhz) {
  return time * std::pow(its_mhz / mhz, 4);
}

// The share of a scattered Gaussian's area that arrives before `time`. The Gaussian has its centre at 0, and
// the standard deviation `sigma`, which must be above 0. `tau` may be 0. With Phi the normal distribution,
//
//     share = Phi(time / sigma) - exp(sigma^2 / (2 tau^2) - time / tau) * Phi(time / sigma - sigma / tau)
inline double scattered_before(double time, double sigma, double tau) {
  // Past this argument the exponential nears overflow, and two terms of erfc's series are right to 5e-6.
  constexpr double kAsymptotic = 20;
  const double x = time / sigma / std::numbers::sqrt2;
  const double unscattered = std::erfc(-x) / 2;
  if (tau <= 0) return unscattered;
  const double z = sigma / tau / std::numbers::sqrt2 - x;
  return unscattered - (z < kAsymptotic
                            ? std::exp(z * z - x * x) * std::erfc(z) / 2
                            : std::exp(-x * x) * (1 - 0.5 / (z * z)) * std::numbers::inv_sqrtpi / (2 * z));
}

}  // namespace beamsift
