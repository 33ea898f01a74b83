#include "io/merge/matching.hpp"

#include "pipeline/cutout/excerpt.hpp"
#include "pipeline/drift/track.hpp"

namespace beamsift::io {
namespace {

double seconds_apart(const LoggedLine& a, const LoggedLine& b) { return (b.mjd - a.mjd) * kDaySeconds; }

// Their boxcars must be of like width, since a wide one touches much that it is not, and touch over most of
// the band that both have. If they have none, as when nodes divide a band, they must touch between their
// bands, and each one's DM must fit the other.
bool same_pulse(const LoggedLine& a, const LoggedLine& b, const LoggedObservation& observation) {
  constexpr int kProbes = 16;
  constexpr double kMostWidthRatio = 5;
  if (std::max(a.width_s, b.width_s) > kMostWidthRatio * std::min(a.width_s, b.width_s)) return false;
  const double constant = observation.dispersion_constant;
  const double touch_s = (a.width_s + b.width_s) / 2 + observation.header.spectrum_s;
  const auto apart_s = [&](double mhz) {
    return std::abs(seconds_apart(a, b) + dispersion_delay_s(constant, b.dm, mhz, b.frequency_mhz) -
                    dispersion_delay_s(constant, a.dm, mhz, a.frequency_mhz));
  };
  const double low_mhz = std::max(a.band_low_mhz, b.band_low_mhz);
  const double high_mhz = std::min(a.band_high_mhz, b.band_high_mhz);
  if (high_mhz - low_mhz < 1e-6 * observation.header.channel_hz()) {
    const auto sweep_s = [&](const LoggedLine& line) {
      return dispersion_delay_s(constant, std::abs(a.dm - b.dm), line.band_low_mhz, line.band_high_mhz);
    };
    return apart_s((low_mhz + high_mhz) / 2) <= 2 * touch_s &&
           std::max(sweep_s(a), sweep_s(b)) <= 2 * touch_s;
  }
  int touching = 0;
  for (int i = 0; i < kProbes; ++i)
    touching += apart_s(std::lerp(low_mhz, high_mhz, (i + 0.5) / kProbes)) <= touch_s ? 1 : 0;
  return 4 * touching >= 3 * kProbes;
}

// Windows overlap by half, so those that start within a quarter are the same.
bool same_tone(const LoggedLine& a, const LoggedLine& b, const Header& header) {
  if (std::abs(seconds_apart(a, b)) > a.duration_s / 4) return false;
  const double spectra = a.duration_s / header.spectrum_s;
  const auto hit_of = [&](const LoggedLine& line) {
    const double to_middle_s = (a.duration_s - header.spectrum_s) / 2 - seconds_apart(a, line);
    const double middle_hz = 1e6 * (line.frequency_mhz - a.frequency_mhz) + line.drift_hz_s * to_middle_s;
    return Hit{
        .track = {middle_hz / header.channel_hz(), line.drift_hz_s * header.spectrum_s / header.channel_hz(),
                  line.width_hz / header.channel_hz()},
        .stationary = line.drift_hz_s == 0,
        .rows = {0, std::llround(spectra)}};
  };
  return same_signal(hit_of(a), hit_of(b), static_cast<int>(std::llround(spectra)));
}

}  // namespace

double match_key(const LoggedLine& line) {
  return line.pulse() ? line.mjd * kDaySeconds : 1e6 * line.frequency_mhz;
}

double match_reach(const LoggedLine& line, const LoggedObservation& observation) {
  const Header& header = observation.header;
  if (!line.pulse())
    return 4 * header.channel_hz() + line.width_hz + std::abs(line.drift_hz_s) * line.duration_s / 4;
  // Another node may quote it in another band.
  return 1 + 4 * line.width_s +
         dispersion_delay_s(observation.dispersion_constant, line.dm, line.band_low_mhz, INFINITY);
}

bool same_event(const LoggedLine& a, const LoggedLine& b, const LoggedObservation& observation) {
  return a.pulse() ? same_pulse(a, b, observation) : same_tone(a, b, observation.header);
}

bool covers(const LoggedObservation& observation, const LoggedLine& line) {
  const Header& header = observation.header;
  const double time_s = seconds_into(header, line.mjd);
  const double mhz = line.pulse() ? (line.band_low_mhz + line.band_high_mhz) / 2 : line.frequency_mhz;
  const double channel = header.channel_at(mhz);
  return observation.kind == line.kind && time_s >= 0 &&
         (header.spectra == 0 || time_s <= header.duration_s()) && channel >= -1 &&
         channel <= static_cast<double>(header.channels);
}

}  // namespace beamsift::io
