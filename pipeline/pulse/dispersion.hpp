#pragma once

// The dispersion curve of a band: how late a pulse arrives in each channel.
//
// The pulse search numbers channels by rising frequency, and measures DM as a dispersion delay: the time by
// which a pulse in the lowest channel lags the highest, in spectra. Every DM has the same curve but for its
// scale, so
//
//     arrival(channel) = arrival(highest channel) + delay * share(channel)
//
// where a channel's share goes as 1 / frequency^2, from 0 in the highest channel to 1 in the lowest.

#include <functional>
#include <optional>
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

// The shares of one band. The object never changes, so any thread may use it. A range of channels that is
// passed to it must lie in the band, and must not be empty.
class Dispersion {
 public:
  // `constant` is that of the dispersion law, in s MHz^2 cm^3/pc. The band must have two channels or more,
  // all above 0 MHz. `coherent_dm` was removed within each channel; by default it is the header's.
  Dispersion(const Header& header, double constant, std::optional<double> coherent_dm = {}) : totals_{0} {
    const auto delay = [&](Index channel) {
      return constant / header.spectrum_s / std::pow(rising_mhz(header, static_cast<double>(channel)), 2);
    };
    const double top = delay(header.channels - 1);
    delay_per_dm_ = delay(0) - top;
    top_over_bottom_ = top / delay(0);
    lowest_channels_ = rising_mhz(header, 0) / std::abs(header.channel_step_mhz);
    coherent_delay_ = delay_of(coherent_dm.value_or(header.coherent_dm));
    for (Index channel = 0; channel < header.channels; ++channel) {
      shares_.push_back((delay(channel) - top) / delay_per_dm_);
      totals_.push_back(totals_.back() + shares_.back());
    }
  }

  // These two convert between a DM in pc/cm^3 and its dispersion delay in spectra.
  double delay_of(double dm) const { return dm * delay_per_dm_; }
  double dm_of(double delay) const { return delay / delay_per_dm_; }

  // The delay at which no channel smears a pulse.
  double coherent_delay() const { return coherent_delay_; }
  // How far a pulse of that delay is smeared in the mean one of these channels, in spectra.
  double smear(double delay, Range channels) const {
    return std::abs(delay - coherent_delay_) * share_per_channel(channels);
  }

  // The channel's delay, as a share of the lowest channel's.
  double share(Index channel) const { return shares_[channel]; }
  // Entry c is the sum of the shares of the channels below c.
  const std::vector<double>& share_totals() const { return totals_; }
  double mean_share(Range channels) const {
    return (totals_[channels.end] - totals_[channels.begin]) / static_cast<double>(channels.size());
  }
  // The share of the delay that passes between the highest and the lowest of these channels.
  double share_across(Range channels) const { return share(channels.begin) - share(channels.end - 1); }
  // The share that passes across the mean one of these channels. There may be only one.
  double share_per_channel(Range channels) const {
    const Range around = channels.widened(1).within({0, std::ssize(shares_)});
    return share_across(around) / static_cast<double>(around.size() - 1);
  }
  // The channels whose shares lie from `low` to `high`, both included.
  Range channels_between(double low, double high) const {
    return {first_channel_under(high, std::less_equal{}), first_channel_under(low, std::less{})};
  }

 private:
  // The first channel for whose share under(share, limit) holds. The dispersion law gives it to within one
  // channel, which is several times faster than a binary search.
  template <class Compare>
  Index first_channel_under(double limit, Compare under) const {
    const Index count = std::ssize(shares_);
    if (under(shares_.front(), limit)) return 0;
    if (!under(shares_.back(), limit)) return count;
    const double frequency = 1 / std::sqrt(limit + (1 - limit) * top_over_bottom_);
    Index channel =
        std::clamp<Index>(static_cast<Index>((frequency - 1) * lowest_channels_) + 1, 1, count - 1);
    while (!under(shares_[channel], limit)) ++channel;
    while (under(shares_[channel - 1], limit)) --channel;
    return channel;
  }

  double top_over_bottom_ =
      0;  // the ratio of the highest and the lowest channel's delay behind infinite frequency
  double lowest_channels_ = 0;  // the lowest channel's frequency, in channel widths
  double delay_per_dm_ = 0;
  double coherent_delay_ = 0;
  std::vector<double> shares_;
  std::vector<double> totals_;
};

}  // namespace beamsift
