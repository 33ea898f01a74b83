// Whether two logged pulses are one signal, from nothing but what their candidates say.

#include "pipeline/pulse/kind.hpp"

namespace beamsift {
namespace {

// Two steps of a ladder of boxcars. A much wider fit is of something else, such as interference around it.
constexpr double kMostWidthFactor = 4;
// Below this share of its track, a pulse's DM is no longer given more room.
constexpr double kLeastValidFraction = 0.25;

// The frequency at which a pulse has its mean delay over that band.
double middle_of_sweep(double low_mhz, double high_mhz) { return std::sqrt(low_mhz * high_mhz); }

double delay_at(const Candidate& line, const SearchFrame& frame, double mhz) {
  return dispersion_delay_s(frame.settings.of<PulseSettings>().dispersion_constant, pulse_of(line).dm, mhz,
                            line.frequency_mhz);
}

}  // namespace

// Pulses are placed by time, in seconds: here in the middle of their band, where it depends least on the DM.
Locus PulseKind::repeat_locus(const Candidate& line, const SearchFrame& frame, double /*window_s*/,
                              double shift_s) const {
  const Header& header = frame.header;
  return {
      line.mjd * kDaySeconds +
          delay_at(line, frame, middle_of_sweep(pulse_of(line).band_low_mhz, pulse_of(line).band_high_mhz)) -
          shift_s,
      std::abs(delay_at(line, frame, header.frequency_mhz(header.reordered(0.0)))) +
          kMostWidthFactor * (pulse_of(line).width_s + header.spectrum_s) / kLeastValidFraction};
}

// In the middle of the band that they share, each centre must be within the wider boxcar. At its edges they
// may be a whole width apart, or more if the data's end cut a sweep short and left its DM less sure.
std::optional<double> PulseKind::repeat_distance(const Candidate& a, const SearchFrame& a_frame,
                                                 const Candidate& b, const SearchFrame& b_frame,
                                                 double shift_s) const {
  const double later_s = seconds_apart(a, b) + shift_s;
  const double low_mhz = std::max(pulse_of(a).band_low_mhz, pulse_of(b).band_low_mhz);
  const double high_mhz = std::min(pulse_of(a).band_high_mhz, pulse_of(b).band_high_mhz);
  const double narrower_mhz = std::min(pulse_of(a).band_high_mhz - pulse_of(a).band_low_mhz,
                                       pulse_of(b).band_high_mhz - pulse_of(b).band_low_mhz);
  const auto [narrow_s, wide_s] = std::minmax(pulse_of(a).width_s, pulse_of(b).width_s);
  if (high_mhz - low_mhz < narrower_mhz / 2 || wide_s > kMostWidthFactor * narrow_s) return std::nullopt;
  const auto apart_s = [&](double mhz) {
    return std::abs(later_s + delay_at(b, b_frame, mhz) - delay_at(a, a_frame, mhz));
  };
  const double sample_s = a_frame.header.spectrum_s;
  const double valid = std::fmax(std::fmin(a.valid_fraction, b.valid_fraction), kLeastValidFraction);
  const double middle_s = apart_s(middle_of_sweep(low_mhz, high_mhz));
  const double edge_s = std::max(apart_s(low_mhz), apart_s(high_mhz));
  if (middle_s > (wide_s + sample_s) / 2 / valid || edge_s > (wide_s + sample_s) / valid) return std::nullopt;
  return middle_s + edge_s;
}

// Another node may quote the pulse in another band, so the reach is its whole delay.
Locus PulseKind::event_locus(const Candidate& line, const SearchFrame& frame) const {
  return {line.mjd * kDaySeconds,
          1 + 4 * pulse_of(line).width_s +
              dispersion_delay_s(frame.settings.of<PulseSettings>().dispersion_constant, pulse_of(line).dm,
                                 pulse_of(line).band_low_mhz, INFINITY)};
}

// Their boxcars must be of like width, since a wide one touches much that it is not, and touch over most of
// the band that both have. If they have none, as when nodes divide a band, they must touch between their
// bands, and each one's DM must fit the other.
bool PulseKind::same_event(const Candidate& a, const Candidate& b, const SearchFrame& frame) const {
  constexpr int kProbes = 16;
  constexpr double kMostWidthRatio = 5;
  if (std::max(pulse_of(a).width_s, pulse_of(b).width_s) >
      kMostWidthRatio * std::min(pulse_of(a).width_s, pulse_of(b).width_s))
    return false;
  const double constant = frame.settings.of<PulseSettings>().dispersion_constant;
  const double touch_s = (pulse_of(a).width_s + pulse_of(b).width_s) / 2 + frame.header.spectrum_s;
  const auto apart_s = [&](double mhz) {
    return std::abs(seconds_apart(a, b) + dispersion_delay_s(constant, pulse_of(b).dm, mhz, b.frequency_mhz) -
                    dispersion_delay_s(constant, pulse_of(a).dm, mhz, a.frequency_mhz));
  };
  const double low_mhz = std::max(pulse_of(a).band_low_mhz, pulse_of(b).band_low_mhz);
  const double high_mhz = std::min(pulse_of(a).band_high_mhz, pulse_of(b).band_high_mhz);
  if (high_mhz - low_mhz < 1e-6 * frame.header.channel_hz()) {
    const auto sweep_s = [&](const Candidate& line) {
      return dispersion_delay_s(constant, std::abs(pulse_of(a).dm - pulse_of(b).dm),
                                pulse_of(line).band_low_mhz, pulse_of(line).band_high_mhz);
    };
    return apart_s((low_mhz + high_mhz) / 2) <= 2 * touch_s &&
           std::max(sweep_s(a), sweep_s(b)) <= 2 * touch_s;
  }
  int touching = 0;
  for (int i = 0; i < kProbes; ++i)
    touching += apart_s(std::lerp(low_mhz, high_mhz, (i + 0.5) / kProbes)) <= touch_s ? 1 : 0;
  return 4 * touching >= 3 * kProbes;
}

}  // namespace beamsift
