#pragma once

// The drift search as its definition reads, in double precision. It shares no code with the product.

#include <algorithm>
#include <cmath>
#include <vector>

namespace beamsift::test {

using Samples = std::vector<std::vector<double>>;  // [spectrum][channel], in sigmas; NaN is missing

struct Peak {
  double start = 0;  // channel, in the middle of the first spectrum
  double rate = 0;
  double snr = 0;
  double valid_fraction = 0;
};

// The S/N of a box of `width` channels that is centred on `start` in the first spectrum, and moves by `rate`
// channels in each spectrum.
inline Peak measure(const Samples& samples, double start, double rate, double width) {
  double sum = 0;
  double variance = 0;
  double covered = 0;
  const auto channels = static_cast<long>(samples[0].size());
  for (std::size_t row = 0; row < samples.size(); ++row) {
    const double low = start + rate * static_cast<double>(row) - width / 2;
    const double high = low + width;
    for (long c = std::max(0L, std::lround(low)); c <= std::min(channels - 1, std::lround(high)); ++c) {
      const auto centre = static_cast<double>(c);
      const double weight = std::max(0.0, std::min(high, centre + 0.5) - std::max(low, centre - 0.5));
      if (std::isnan(samples[row][c])) continue;
      sum += weight * samples[row][c];
      variance += weight * weight;
      covered += weight;
    }
  }
  return {start, rate, variance > 0 ? sum / std::sqrt(variance) : 0,
          covered / width / static_cast<double>(samples.size())};
}

// The matched filter of every pure tone that starts in the band, on a half-channel grid of both ends.
// Returns the peaks above `threshold` that are the highest within `apart` channels.
inline std::vector<Peak> brute_force(const Samples& samples, double max_rate, double threshold,
                                     double apart) {
  const auto steps = static_cast<double>(samples.size() - 1);
  const auto reach = static_cast<long>(2 * max_rate * steps);
  std::vector<Peak> above;
  for (std::size_t start = 0; start < 2 * samples[0].size(); ++start) {
    for (long crossed = -reach; crossed <= reach; ++crossed) {
      const double rate = 0.5 * static_cast<double>(crossed) / steps;
      const Peak peak =
          measure(samples, 0.5 * static_cast<double>(start), rate, std::max(std::abs(rate), 0.1));
      if (peak.snr >= threshold) above.push_back(peak);
    }
  }
  std::sort(above.begin(), above.end(), [](const Peak& a, const Peak& b) { return a.snr > b.snr; });
  std::vector<Peak> peaks;
  for (const Peak& peak : above) {
    if (std::none_of(peaks.begin(), peaks.end(),
                     [&](const Peak& other) { return std::abs(other.start - peak.start) < apart; })) {
      peaks.push_back(peak);
    }
  }
  return peaks;
}

}  // namespace beamsift::test
