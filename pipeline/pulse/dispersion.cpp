#include "pipeline/pulse/dispersion.hpp"

#include <functional>

namespace beamsift {

Dispersion::Dispersion(const Header& header, double constant) : totals_{0} {
  const auto delay = [&](Index channel) {
    return constant / header.spectrum_s /
           std::pow(header.frequency_mhz(header.reordered(static_cast<double>(channel))), 2);
  };
  const double top = delay(header.channels - 1);
  sweep_per_dm_ = delay(0) - top;
  for (Index channel = 0; channel < header.channels; ++channel) {
    shares_.push_back((delay(channel) - top) / sweep_per_dm_);
    totals_.push_back(totals_.back() + shares_.back());
  }
}

Range Dispersion::channels_between(double low, double high) const {
  return {std::ranges::lower_bound(shares_, high, std::greater{}) - shares_.begin(),
          std::ranges::upper_bound(shares_, low, std::greater{}) - shares_.begin()};
}

}  // namespace beamsift
