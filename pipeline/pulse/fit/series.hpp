#pragma once

#include <span>
#include <vector>

#include "pipeline/pulse/history.hpp"

namespace beamsift {

// A dedispersed series, ready for boxcars. Sums are in deviations of one white sample.
class Series {
 public:
  struct Box {
    double sum = 0;
    double count = 0;

    static Box of(SeriesSample sample) {
      return {static_cast<double>(sample.sum) / kHistorySigma, static_cast<double>(sample.count)};
    }
    double snr() const { return sum / std::sqrt(std::max(1.0, count)); }
    Box operator+(Box other) const { return {sum + other.sum, count + other.count}; }
    Box operator-(Box other) const { return {sum - other.sum, count - other.count}; }
  };

  explicit Series(std::span<const SeriesSample> samples);

  Index size() const { return std::ssize(totals_) - 1; }
  Box box(Index begin, Index end) const {
    return totals_[std::clamp<Index>(end, 0, size())] - totals_[std::clamp<Index>(begin, 0, size())];
  }

 private:
  std::vector<Box> totals_;
};

// The noise of boxcars at one DM and sub-band, around a pulse.
struct BoxNoise {
  double baseline = 0;  // per sample of one channel
  double variance = 1;  // as a multiple of white noise's
};

// Measures it for boxcars of `width` samples. The samples in `pulse` are left out.
BoxNoise measure_noise(const Series& series, Index width, Range pulse);

}  // namespace beamsift
