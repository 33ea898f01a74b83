#include "pipeline/samples/noise.hpp"

namespace beamsift {

double degrees_of_freedom(const Header& header) {
  return std::max(2.0, 4 * header.channel_hz() * header.spectrum_s);
}

double tail_probability(double degrees, double sigmas) {
  // Wilson and Hilferty: the cube root of chi-squared is close to normal.
  const double variance = 2 / (9 * degrees);
  const double root = std::cbrt(1 + sigmas * std::sqrt(2 / degrees));
  return 0.5 * std::erfc((root - 1 + variance) / std::sqrt(2 * variance));
}

double tail_sigmas(double degrees, double chance) {
  double sigmas = 3;
  while (tail_probability(degrees, sigmas) > chance) sigmas += 0.01;
  return sigmas;
}

Clipping plan_clipping(double degrees) {
  // Less than this share of the noise lies above the clip; for Gaussian noise that is 3.9 deviations. The
  // share is a judgement, not a measurement. A larger one would shed weaker signals, but the correction would
  // depend more on the true shape of the tail.
  constexpr double kClippedShare = 5e-5;
  constexpr double kStep = 0.01;    // in standard deviations
  constexpr int kTailSteps = 2000;  // so each tail is integrated for 20 deviations beyond the clip
  const double clip = tail_sigmas(degrees, kClippedShare);

  // The probability, and the first and second moments, that clipping removes with the two tails. The unit is
  // the true standard deviation.
  double share = 0;
  double first = 0;
  double second = 0;
  for (int i = 0; i < kTailSteps; ++i) {
    const double distance = clip + (i + 0.5) * kStep;
    for (const double at : {distance, -distance}) {
      const double mass =
          tail_probability(degrees, at - kStep / 2) - tail_probability(degrees, at + kStep / 2);
      share += mass;
      first += mass * at;
      second += mass * at * at;
    }
  }
  const double mean = -first / (1 - share);
  const double sigma = std::sqrt((1 - second) / (1 - share) - mean * mean);
  // A sample's square has a variance of 2 plus the excess kurtosis, which for chi-squared is 12 / degrees.
  return {static_cast<float>(clip), static_cast<float>(-mean / sigma), static_cast<float>(1 / sigma),
          static_cast<float>(std::sqrt(2 + 12 / degrees))};
}

}  // namespace beamsift
