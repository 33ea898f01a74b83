#pragma once

// A dedispersed time series on the host, and the measurement of its noise around a pulse.

#include <span>
#include <vector>

#include "pipeline/pulse/series_sums.hpp"

namespace beamsift {

// A series as running totals, so that any boxcar costs one subtraction.
class Series {
 public:
  // A sum of `count` samples, in standard deviations of one channel's white noise.
  struct Box {
    double sum = 0;
    double count = 0;

    static Box of(SeriesSample sample) {
      return {static_cast<double>(sample.sum) / kHistorySigma, static_cast<double>(sample.count)};
    }
    double snr() const { return sum / std::sqrt(std::max(1.0, count)); }
    // S/N squared, or 0 if the sum is negative.
    double power() const { return sum > 0 ? sum * sum / std::max(1.0, count) : 0; }
    Box operator+(Box other) const { return {sum + other.sum, count + other.count}; }
    Box operator-(Box other) const { return {sum - other.sum, count - other.count}; }
  };

  explicit Series(std::span<const SeriesSample> samples = {}) { assign(samples); }

  // Starts again with other samples, in the same memory.
  void assign(std::span<const SeriesSample> samples);

  Index size() const { return std::ssize(totals_) - 1; }
  // The sum of the samples from `begin` up to `end`, as far as they lie in the series.
  Box box(Index begin, Index end) const {
    return totals_[std::clamp<Index>(end, 0, size())] - totals_[std::clamp<Index>(begin, 0, size())];
  }
  // The same, for samples that all lie in the series.
  Box inner_box(Index begin, Index end) const { return totals_[end] - totals_[begin]; }

 private:
  std::vector<Box> totals_;
};

// The noise of boxcars at one DM and sub-band, around a pulse.
struct BoxNoise {
  double baseline = 0;  // per sample of one channel
  double variance = 1;  // as a multiple of white noise's
};

// Measures the noise of boxcars of `width` samples. It leaves out the samples in `pulse`, and clips other
// outliers. If the series has too few boxcars, the result is white noise.
BoxNoise measure_noise(const Series& series, Index width, Range pulse);

}  // namespace beamsift
