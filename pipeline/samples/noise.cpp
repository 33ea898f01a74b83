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

Clipping plan_clipping(double degrees) {
  constexpr double kClippedShare = 5e-5;
  constexpr double kStep = 0.01;
  double clip = 3;
  while (tail_probability(degrees, clip) > kClippedShare) clip += kStep;

  // The moments that the two tails take with them, in units of the true deviation.
  double share = 0;
  double first = 0;
  double second = 0;
  for (int i = 0; i < 2000; ++i) {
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
  return {static_cast<float>(clip), static_cast<float>(-mean / sigma), static_cast<float>(1 / sigma),
          static_cast<float>(std::sqrt(2 + 12 / degrees))};
}

}  // namespace beamsift
