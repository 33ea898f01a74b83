// Decides whether two logged pulses are one signal, from nothing but their candidates. SearchKind states what
// each function must answer: a repeat comes from another search of the same data, and an event is seen by
// several nodes.

#include "pipeline/pulse/kind.hpp"

namespace beamsift {
namespace {

// Two searches of the same data may give one pulse widths that differ by this factor, which is two steps of a
// ladder of boxcars that double. A much wider fit is of something else, such as interference around the
// pulse.
constexpr double kMostRepeatWidthRatio = 4;
// A track that the end of the data cut short has a less certain DM, so it gets more room, in inverse
// proportion to its valid fraction. The room stops growing at this fraction. The value is a judgement, not a
// measurement.
constexpr double kLeastValidFraction = 0.25;

// The frequency at which a pulse has its mean delay over a band: the mean of 1 / f^2 is 1 / (low * high).
double mean_delay_mhz(double low_mhz, double high_mhz) { return std::sqrt(low_mhz * high_mhz); }

double constant_of(const SearchFrame& frame) {
  return frame.settings.of<PulseSettings>().dispersion_constant;
}

// How much later than its logged time the pulse arrives at a frequency, in seconds.
double delay_at(const Candidate& candidate, const SearchFrame& frame, double mhz) {
  return dispersion_delay_s(constant_of(frame), pulse_of(candidate).dm, mhz, candidate.frequency_mhz);
}

// The band that two pulses share, in MHz. If they share none, it is the gap between them, with `low` above
// `high`.
Bounds shared_band(const PulseValues& a, const PulseValues& b) {
  return {std::max(a.band_low_mhz, b.band_low_mhz), std::min(a.band_high_mhz, b.band_high_mhz)};
}

}  // namespace

// A pulse is placed by the time, in seconds, at which it reaches the middle of its band, since that time
// depends least on the fitted DM. The reach allows for the pulse's whole dispersion delay, and for the most
// that repeat_distance() accepts.
Locus PulseKind::repeat_locus(const Candidate& candidate, const SearchFrame& frame, double /*window_s*/,
                              double shift_s) const {
  const PulseValues& pulse = pulse_of(candidate);
  const double middle_mhz = mean_delay_mhz(pulse.band_low_mhz, pulse.band_high_mhz);
  return {candidate.mjd * kDaySeconds + delay_at(candidate, frame, middle_mhz) - shift_s,
          std::abs(delay_at(candidate, frame, rising_mhz(frame.header, 0))) +
              kMostRepeatWidthRatio * (pulse.width_s + frame.header.spectrum_s) / kLeastValidFraction};
}

// The two pulses must share at least half of the narrower one's band. In the middle of the shared band, each
// one's centre must lie within the wider boxcar. At the band's edges, where an error in DM shows most, the
// centres may be a whole width apart. The distance is the sum of those two separations, in seconds.
std::optional<double> PulseKind::repeat_distance(const Candidate& a, const SearchFrame& a_frame,
                                                 const Candidate& b, const SearchFrame& b_frame,
                                                 double shift_s) const {
  const double later_s = seconds_apart(a, b) + shift_s;
  const Bounds shared = shared_band(pulse_of(a), pulse_of(b));
  const double narrower_mhz = std::min(pulse_of(a).band_mhz(), pulse_of(b).band_mhz());
  const auto [narrow_s, wide_s] = std::minmax(pulse_of(a).width_s, pulse_of(b).width_s);
  if (shared.high - shared.low < narrower_mhz / 2 || wide_s > kMostRepeatWidthRatio * narrow_s)
    return std::nullopt;
  const auto apart_s = [&](double mhz) {
    return std::abs(later_s + delay_at(b, b_frame, mhz) - delay_at(a, a_frame, mhz));
  };
  const double valid = std::fmax(std::fmin(a.valid_fraction, b.valid_fraction), kLeastValidFraction);
  const double room_s = (wide_s + a_frame.header.spectrum_s) / valid;
  const double middle_s = apart_s(mean_delay_mhz(shared.low, shared.high));
  const double edge_s = std::max(apart_s(shared.low), apart_s(shared.high));
  if (middle_s > room_s / 2 || edge_s > room_s) return std::nullopt;
  return middle_s + edge_s;
}

// Another node may give the pulse's time in any higher band, so the reach has the whole delay from infinite
// frequency. It adds a second and four widths as a margin. That margin is a judgement: a larger one only
// costs comparisons.
Locus PulseKind::event_locus(const Candidate& candidate, const SearchFrame& frame) const {
  const PulseValues& pulse = pulse_of(candidate);
  const double delay_s = dispersion_delay_s(constant_of(frame), pulse.dm, pulse.band_low_mhz, INFINITY);
  return {candidate.mjd * kDaySeconds, 1 + 4 * pulse.width_s + delay_s};
}

// The two boxcars must be of like width, and must touch over most of the band that they share. They may share
// none, as when nodes divide a band. Then the two tracks must come within twice the touching distance midway
// between the bands, and the difference of the DMs must shift neither track by more than that across its own
// band.
bool PulseKind::same_event(const Candidate& a, const Candidate& b, const SearchFrame& frame) const {
  // A wide boxcar touches many pulses that are not its own, so widths may differ only by this factor. The
  // boxcars must touch at three quarters of kProbes evenly spaced frequencies. Looser values would join
  // unrelated pulses, and stricter ones would list an event twice. All three are judgements, not
  // measurements.
  constexpr double kMostWidthRatio = 5;
  constexpr int kProbes = 16;
  constexpr int kLeastTouching = 12;
  const auto [narrow_s, wide_s] = std::minmax(pulse_of(a).width_s, pulse_of(b).width_s);
  if (wide_s > kMostWidthRatio * narrow_s) return false;
  const double touch_s = (pulse_of(a).width_s + pulse_of(b).width_s) / 2 + frame.header.spectrum_s;
  const auto apart_s = [&](double mhz) {
    return std::abs(seconds_apart(a, b) + delay_at(b, frame, mhz) - delay_at(a, frame, mhz));
  };
  const Bounds shared = shared_band(pulse_of(a), pulse_of(b));
  if (shared.high - shared.low < 1e-6 * frame.header.channel_hz()) {  // less than a channel, in MHz
    const double dm_apart = std::abs(pulse_of(a).dm - pulse_of(b).dm);
    const auto shift_s = [&](const PulseValues& pulse) {
      return dispersion_delay_s(constant_of(frame), dm_apart, pulse.band_low_mhz, pulse.band_high_mhz);
    };
    return apart_s((shared.low + shared.high) / 2) <= 2 * touch_s &&
           std::max(shift_s(pulse_of(a)), shift_s(pulse_of(b))) <= 2 * touch_s;
  }
  int touching = 0;
  for (int i = 0; i < kProbes; ++i)
    touching += apart_s(std::lerp(shared.low, shared.high, (i + 0.5) / kProbes)) <= touch_s ? 1 : 0;
  return touching >= kLeastTouching;
}

}  // namespace beamsift
