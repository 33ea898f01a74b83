#pragma once

#include "pipeline/pulse/dispersion.hpp"

namespace beamsift {

// A Gaussian of equal fluence in each channel of its band, smeared by the delay across each.
struct DispersedPulse {
  double time_s = 0;  // of its centre, at the highest channel's
  double dm = 0;
  double snr = 0;      // of the best boxcar at its DM and full resolution, were it all inside the data
  double width_s = 0;  // at half of its height, before smearing
  double low_mhz = 0;  // it lights the channels whose centres lie between these
  double high_mhz = 1e12;
};

// One pulse's arrival in each channel, in spectra. Channels count by rising frequency.
class Profile {
 public:
  // The dispersion must outlive it.
  Profile(const Header& header, const Dispersion& dispersion, const DispersedPulse& pulse);

  Range spectra(Index channel) const;
  Range spectra() const { return {std::min(spectra(top_).begin, spectra(0).begin), spectra(0).end}; }

  // The share of a channel's fluence that has come by that time.
  double before(Index channel, double time) const;

  // Calls add(spectrum, share of the fluence) for those of `within` that the pulse touches.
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

  // Of a pulse with unit fluence in each channel.
  double ideal_snr() const;

  Range channels;

 private:
  Index rounded_delay(Index channel) const { return std::llround(delay_ * dispersion_.share(channel)); }
  double centre(Index channel) const { return time_ + delay_ * dispersion_.share(channel); }
  double smear(Index channel) const;

  const Dispersion& dispersion_;
  Index top_;
  double time_;
  double delay_;
  double sigma_;
};

}  // namespace beamsift
