#include "io/logs/same_signal.hpp"

#include "pipeline/cutout/excerpt.hpp"
#include "pipeline/drift/track.hpp"

namespace beamsift::io {
namespace {

// Two steps of a ladder of boxcars. A much wider fit is of something else, such as interference around it.
constexpr double kMostWidthFactor = 4;
// Successive windows overlap by half, and each has its own candidate. More than that is the same window.
constexpr double kLeastWindowOverlap = 0.55;
// Below this share of its track, a pulse's DM is no longer given more room.
constexpr double kLeastValidFraction = 0.25;

// The frequency at which a pulse has its mean delay over that band.
double middle_of_sweep(double low_mhz, double high_mhz) { return std::sqrt(low_mhz * high_mhz); }

double delay_at(const LoggedLine& line, const SearchFrame& frame, double mhz) {
  return dispersion_delay_s(frame.dispersion_constant, line.dm, mhz, line.frequency_mhz);
}

// In the middle of the band that they share, each centre must be within the wider boxcar. At its edges they
// may be a whole width apart, or more if the data's end cut a sweep short and left its DM less sure.
std::optional<double> pulse_separation(const LoggedLine& a, const SearchFrame& a_frame, const LoggedLine& b,
                                       const SearchFrame& b_frame, double later_s) {
  const double low_mhz = std::max(a.band_low_mhz, b.band_low_mhz);
  const double high_mhz = std::min(a.band_high_mhz, b.band_high_mhz);
  const double narrower_mhz = std::min(a.band_high_mhz - a.band_low_mhz, b.band_high_mhz - b.band_low_mhz);
  const auto [narrow_s, wide_s] = std::minmax(a.width_s, b.width_s);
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

// The part of its window in which a tone was on, in seconds from its `time_s`.
std::pair<double, double> on_interval(const LoggedLine& line) {
  if (std::isnan(line.on_from_s)) return {0, line.duration_s};
  return {line.on_from_s - line.time_s, line.on_until_s - line.time_s};
}

// While both are on, their tracks must be a channel apart at most halfway through, and two at the ends.
std::optional<double> tone_separation(const LoggedLine& a, const LoggedLine& b, const Header& header,
                                      double later_s) {
  const double overlap_s = std::min(a.duration_s, later_s + b.duration_s) - std::max(0.0, later_s);
  if (overlap_s < kLeastWindowOverlap * std::min(a.duration_s, b.duration_s)) return std::nullopt;
  const double from_s = std::max(on_interval(a).first, later_s + on_interval(b).first);
  const double until_s = std::min(on_interval(a).second, later_s + on_interval(b).second);
  const Track first{.width = a.width_hz / header.channel_hz()};
  const Track second{.width = b.width_hz / header.channel_hz()};
  if (until_s - from_s < header.spectrum_s / 2 || !like_widths(first, second)) return std::nullopt;
  const auto apart_hz = [&](double at_s) {
    return std::abs(1e6 * (b.frequency_mhz - a.frequency_mhz) + b.drift_hz_s * (at_s - later_s) -
                    a.drift_hz_s * at_s);
  };
  const double middle_hz = apart_hz((from_s + until_s) / 2);
  const double end_hz = std::max(apart_hz(from_s), apart_hz(until_s));
  const double allowed_hz = tolerance(first, second) * header.channel_hz();
  if (middle_hz > allowed_hz - header.channel_hz() || end_hz > allowed_hz) return std::nullopt;
  return middle_hz + end_hz;
}

}  // namespace

double signal_key(const LoggedLine& line, const SearchFrame& frame) {
  if (!line.pulse()) return 1e6 * line.frequency_mhz;
  return line.mjd * kDaySeconds +
         delay_at(line, frame, middle_of_sweep(line.band_low_mhz, line.band_high_mhz));
}

double signal_reach(const LoggedLine& line, const SearchFrame& frame, double window_s) {
  const Header& header = frame.header;
  if (line.pulse()) {
    const double lowest_mhz =
        std::min(header.first_channel_mhz, header.frequency_mhz(static_cast<double>(header.channels - 1)));
    return std::abs(delay_at(line, frame, lowest_mhz)) +
           kMostWidthFactor * (line.width_s + header.spectrum_s) / kLeastValidFraction;
  }
  // The other's window may start that much sooner, with a drift that differs by what the tolerance allows.
  const double longest_s = std::max(window_s, line.duration_s);
  const double allowed_hz = 2 * header.channel_hz() + line.width_hz;
  const double on_s = std::max(on_interval(line).second - on_interval(line).first, header.spectrum_s);
  return std::abs(line.drift_hz_s) * longest_s + allowed_hz * (1 + 2 * longest_s / on_s);
}

std::optional<double> signal_separation(const LoggedLine& a, const SearchFrame& a_frame, const LoggedLine& b,
                                        const SearchFrame& b_frame, double shift_s) {
  if (a.kind != b.kind) return std::nullopt;
  const double later_s = (b.mjd - a.mjd) * kDaySeconds + shift_s;
  return a.pulse() ? pulse_separation(a, a_frame, b, b_frame, later_s)
                   : tone_separation(a, b, a_frame.header, later_s);
}

bool same_measurement(const LoggedLine& a, const LoggedLine& b) {
  return a.snr == b.snr && a.mjd == b.mjd && a.frequency_mhz == b.frequency_mhz &&
         (a.pulse() ? a.dm == b.dm : a.drift_hz_s == b.drift_hz_s);
}

}  // namespace beamsift::io
