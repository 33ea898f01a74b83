#pragma once

#include <functional>
#include <vector>

#include "pipeline/core/header.hpp"

namespace beamsift {

// The frequency of a channel that is counted from the lowest. A whole number is the centre of a channel.
inline double rising_mhz(const Header& header, double channel) {
  return header.frequency_mhz(header.reordered(channel));
}
// The centre of the highest channel. The times of pulses refer to this frequency.
inline double highest_mhz(const Header& header) {
  return rising_mhz(header, static_cast<double>(header.channels - 1));
}

// The shape of a delay across the band. Channels count by rising frequency. The search measures DM as a
// delay: the lowest channel's delay behind the highest, in spectra.
class Dispersion {
 public:
  // `constant` is in s MHz^2 per unit of DM.
  Dispersion(const Header& header, double constant) : totals_{0} {
    const auto delay = [&](Index channel) {
      return constant / header.spectrum_s / std::pow(rising_mhz(header, static_cast<double>(channel)), 2);
    };
    const double top = delay(header.channels - 1);
    delay_per_dm_ = delay(0) - top;
    for (Index channel = 0; channel < header.channels; ++channel) {
      shares_.push_back((delay(channel) - top) / delay_per_dm_);
      totals_.push_back(totals_.back() + shares_.back());
    }
  }

  double delay_of(double dm) const { return dm * delay_per_dm_; }
  double dm_of(double delay) const { return delay / delay_per_dm_; }

  // Shares of the delay: 1 in the lowest channel, 0 in the highest.
  double share(Index channel) const { return shares_[channel]; }
  double mean_share(Range channels) const {
    return (totals_[channels.end] - totals_[channels.begin]) / static_cast<double>(channels.size());
  }
  double share_across(Range channels) const { return share(channels.begin) - share(channels.end - 1); }
  // The channels whose shares lie between the two.
  Range channels_between(double low, double high) const {
    return {std::ranges::lower_bound(shares_, high, std::greater{}) - shares_.begin(),
            std::ranges::upper_bound(shares_, low, std::greater{}) - shares_.begin()};
  }

 private:
  double delay_per_dm_ = 0;
  std::vector<double> shares_;
  std::vector<double> totals_;  // of the shares before each channel
};

}  // namespace beamsift
