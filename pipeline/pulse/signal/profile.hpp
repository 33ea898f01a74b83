#pragma once

// The model of a dispersed pulse, which simulations and injected test signals share.

#include "pipeline/pulse/dispersion.hpp"

namespace beamsift {

// A pulse that is Gaussian in time, and has the same fluence (its sum over time) in each channel of its band.
// In each channel it is smeared by the dispersion delay across that channel, and may be scattered.
struct DispersedPulse {
  double time_s = 0;  // when its centre reaches the highest channel
  double dm = 0;
  double snr = 0;      // of the best boxcar at its DM, if the whole pulse were inside the data
  double width_s = 0;  // the full width at half maximum, before smearing
  double low_mhz = 0;  // it lights the channels whose centres lie between these
  double high_mhz = 1e12;
  double scattering_s = 0;  // at 1 GHz; see scattering.hpp
};

// How one DispersedPulse is spread over the samples of an observation. Times are in spectra, and channels
// count by rising frequency. A profile never changes, so any thread may use it.
class Profile {
 public:
  // `dispersion` must be that of `header`, and must outlive the profile.
  Profile(const Header& header, const Dispersion& dispersion, const DispersedPulse& pulse);

  // The spectra that the pulse touches in one channel, and in any channel. They may lie outside the data.
  Range spectra(Index channel) const;
  Range spectra() const { return {std::min(spectra(top_).begin, spectra(0).begin), spectra(0).end}; }

  // The share of a channel's fluence that has arrived by `time`.
  double before(Index channel, double time) const;

  // Calls add(spectrum, share of the channel's fluence) for each spectrum in `within` that the pulse touches,
  // in order.
  template <class Add>
  void spread(Index channel, Range within, const Add& add) const {
    const Range touched = spectra(channel).within(within);
    if (touched.empty()) return;
    double so_far = before(channel, static_cast<double>(touched.begin));
    for (Index spectrum = touched.begin; spectrum < touched.end; ++spectrum) {
      const double through = before(channel, static_cast<double>(spectrum + 1));
      add(spectrum, through - so_far);
      so_far = through;
    }
  }

  // The S/N of the best boxcar at the true DM, if each channel has a fluence of 1 in noise of unit variance.
  // It is 0 if the pulse lights no channel.
  double ideal_snr() const;

  Range channels;  // that the pulse lights

 private:
  Index rounded_delay(Index channel) const { return std::llround(delay_ * dispersion_.share(channel)); }
  double centre(Index channel) const { return time_ + delay_ * dispersion_.share(channel); }
  // The dispersion delay across one channel.
  double smear(Index channel) const;
  double scattering(Index channel) const { return scattering_.empty() ? 0 : scattering_[channel]; }

  const Dispersion& dispersion_;
  Index top_;  // the highest channel
  double time_;
  double delay_;
  double sigma_;  // of the Gaussian
  // Each channel's scattering time; empty if there is none. Channels below the pulse's band have that of its
  // lowest.
  std::vector<double> scattering_;
};

}  // namespace beamsift
