// Decides whether two logged tones are one signal, from nothing but the values of their candidates.

#include "pipeline/drift/kind.hpp"
#include "pipeline/drift/track.hpp"

namespace beamsift {
namespace {

// Successive windows overlap by half, and each has its own candidate. More than that is the same window.
constexpr double kLeastWindowOverlap = 0.55;

// The part of its window in which a tone was on, in seconds from its `time_s`.
std::pair<double, double> on_interval(const Candidate& candidate) {
  if (std::isnan(tone_of(candidate).on_s.low)) return {0, tone_of(candidate).duration_s};
  return {tone_of(candidate).on_s.low - candidate.time_s, tone_of(candidate).on_s.high - candidate.time_s};
}

}  // namespace

// Tones are placed by frequency, in Hz.
Locus DriftKind::repeat_locus(const Candidate& candidate, const SearchFrame& frame, double window_s,
                              double /*shift_s*/) const {
  const Header& header = frame.header;
  // The other's window may start that much sooner, with a drift that differs by what the tolerance allows.
  const double longest_s = std::max(window_s, tone_of(candidate).duration_s);
  const double allowed_hz = 2 * header.channel_hz() + tone_of(candidate).width_hz;
  const double on_s =
      std::max(on_interval(candidate).second - on_interval(candidate).first, header.spectrum_s);
  return {1e6 * candidate.frequency_mhz,
          std::abs(tone_of(candidate).drift_hz_s) * longest_s + allowed_hz * (1 + 2 * longest_s / on_s)};
}

// While both are on, their tracks must be a channel apart at most halfway through, and two at the ends.
std::optional<double> DriftKind::repeat_distance(const Candidate& a, const SearchFrame& a_frame,
                                                 const Candidate& b, const SearchFrame& /*b_frame*/,
                                                 double shift_s) const {
  const Header& header = a_frame.header;
  const double later_s = seconds_apart(a, b) + shift_s;
  const double overlap_s =
      std::min(tone_of(a).duration_s, later_s + tone_of(b).duration_s) - std::max(0.0, later_s);
  if (overlap_s < kLeastWindowOverlap * std::min(tone_of(a).duration_s, tone_of(b).duration_s))
    return std::nullopt;
  const double from_s = std::max(on_interval(a).first, later_s + on_interval(b).first);
  const double until_s = std::min(on_interval(a).second, later_s + on_interval(b).second);
  const Track first{.width = tone_of(a).width_hz / header.channel_hz()};
  const Track second{.width = tone_of(b).width_hz / header.channel_hz()};
  if (until_s - from_s < header.spectrum_s / 2 || !like_widths(first, second)) return std::nullopt;
  const auto apart_hz = [&](double at_s) {
    return std::abs(1e6 * (b.frequency_mhz - a.frequency_mhz) + tone_of(b).drift_hz_s * (at_s - later_s) -
                    tone_of(a).drift_hz_s * at_s);
  };
  const double middle_hz = apart_hz((from_s + until_s) / 2);
  const double end_hz = std::max(apart_hz(from_s), apart_hz(until_s));
  const double allowed_hz = tolerance(first, second) * header.channel_hz();
  if (middle_hz > allowed_hz - header.channel_hz() || end_hz > allowed_hz) return std::nullopt;
  return middle_hz + end_hz;
}

Locus DriftKind::event_locus(const Candidate& candidate, const SearchFrame& frame) const {
  return {1e6 * candidate.frequency_mhz,
          4 * frame.header.channel_hz() + tone_of(candidate).width_hz +
              std::abs(tone_of(candidate).drift_hz_s) * tone_of(candidate).duration_s / 4};
}

// Windows overlap by half, so those that start within a quarter are the same.
bool DriftKind::same_event(const Candidate& a, const Candidate& b, const SearchFrame& frame) const {
  const Header& header = frame.header;
  if (std::abs(seconds_apart(a, b)) > tone_of(a).duration_s / 4) return false;
  const double spectra = tone_of(a).duration_s / header.spectrum_s;
  const auto hit_of = [&](const Candidate& candidate) {
    const double to_middle_s = (tone_of(a).duration_s - header.spectrum_s) / 2 - seconds_apart(a, candidate);
    const double middle_hz =
        1e6 * (candidate.frequency_mhz - a.frequency_mhz) + tone_of(candidate).drift_hz_s * to_middle_s;
    return Hit{.track = {middle_hz / header.channel_hz(),
                         tone_of(candidate).drift_hz_s * header.spectrum_s / header.channel_hz(),
                         tone_of(candidate).width_hz / header.channel_hz()},
               .stationary = tone_of(candidate).drift_hz_s == 0,
               .rows = {0, std::llround(spectra)}};
  };
  return same_signal(hit_of(a), hit_of(b), static_cast<int>(std::llround(spectra)));
}

}  // namespace beamsift
