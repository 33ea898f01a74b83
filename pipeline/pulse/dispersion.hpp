#pragma once

#include <vector>

#include "pipeline/core/header.hpp"

namespace beamsift {

// The shape of a sweep across the band. Channels count by rising frequency. The search measures DM as a
// sweep: the lowest channel's delay behind the highest, in spectra.
class Dispersion {
 public:
  // `constant` is in s MHz^2 per unit of DM.
  Dispersion(const Header& header, double constant);

  double sweep_of(double dm) const { return dm * sweep_per_dm_; }
  double dm_of(double sweep) const { return sweep / sweep_per_dm_; }

  // Shares of the sweep: 1 in the lowest channel, 0 in the highest.
  double share(Index channel) const { return shares_[channel]; }
  double mean_share(Range channels) const {
    return (totals_[channels.end] - totals_[channels.begin]) / static_cast<double>(channels.size());
  }
  double share_across(Range channels) const { return share(channels.begin) - share(channels.end - 1); }
  // The channels whose shares lie between the two.
  Range channels_between(double low, double high) const;

 private:
  double sweep_per_dm_ = 0;
  std::vector<double> shares_;
  std::vector<double> totals_;  // of the shares before each channel
};

}  // namespace beamsift
