#include "pipeline/drift/cadence/trajectory.hpp"

#include "pipeline/drift/fit/light_curve.hpp"

namespace beamsift {

Fix make_fix(const Scan& scan, Range spectra, double hz, double drift_hz_s, double width_hz, double snr) {
  // How far the ends of a fitted track may be off. However bright it is, a tone can lie anywhere in its
  // channel; noise moves it by a share of its width.
  const double end_hz = 0.6 * scan.header.channel_hz() + width_hz * (0.05 + 5 / std::max(snr, 4.0));
  const double lever_s = static_cast<double>(spectra.size() - 1) * scan.header.spectrum_s;
  // One spectrum shows drift only as width.
  const double drift_error =
      lever_s > 0 ? 2 * end_hz / lever_s : (width_hz + end_hz) / scan.header.spectrum_s;
  return {scan.middle_s(spectra), hz, drift_hz_s, 0.75 * end_hz, drift_error};
}

Fix make_fix(const Scan& scan, const LoggedTone& tone) {
  const double hz = tone.middle_hz + tone.drift_hz_s * (scan.middle_s(tone.on) - scan.middle_s(tone.window));
  Fix fix = make_fix(scan, tone.on, hz, tone.drift_hz_s, tone.width_hz, tone.snr);
  // A tone that fades or strays is known less well. Its middle is off by a quarter of what its ends differ
  // by.
  constexpr double kBoundErrors = 3.5;
  const double bound_hz_s = kBoundErrors * tone.drift_error_hz_s;
  fix.drift_error_hz_s = std::max(fix.drift_error_hz_s, bound_hz_s);
  fix.error_hz =
      std::max(fix.error_hz, bound_hz_s * static_cast<double>(tone.on.size()) * scan.header.spectrum_s / 4);
  return fix;
}

double straying_hz(const Scan& scan, const LoggedTone& tone) {
  // Fading shortens the lever of a fit, and so can raise the error of a straight track by this factor.
  constexpr double kFadingFactor = 2;
  const double crossing = scan.rate_of(tone.drift_error_hz_s) * static_cast<double>(tone.on.size());
  const double noise = kFadingFactor * crossing_noise(scan.track_of(tone), tone.snr);
  return std::sqrt(std::max(0.0, crossing * crossing - noise * noise)) * scan.header.channel_hz();
}

bool Trajectory::join(const Trajectory& other, const Fix& own, const Fix& theirs) {
  const double lapse_s = theirs.time_s - own.time_s;
  const double bend = (theirs.drift_hz_s - own.drift_hz_s) / lapse_s;
  // The bend itself may change.
  const double error =
      0.25 * std::abs(bend) + (own.drift_error_hz_s + theirs.drift_error_hz_s) / std::abs(lapse_s);
  const auto follows = [&](const Fix& fix) {
    const Fix& from = std::abs(fix.time_s - own.time_s) < std::abs(fix.time_s - theirs.time_s) ? own : theirs;
    const double since_s = fix.time_s - from.time_s;
    return std::abs(fix.drift_hz_s - from.drift_hz_s - bend * since_s) <=
           fix.drift_error_hz_s + from.drift_error_hz_s +
               (error + kEarthBendPerHz * from.hz) * std::abs(since_s);
  };
  if (!std::ranges::all_of(fixes_, follows) || !std::ranges::all_of(other.fixes_, follows)) return false;
  bend_hz_s2_ = bend;
  bend_error_hz_s2_ = error;
  fixes_.insert(fixes_.end(), other.fixes_.begin(), other.fixes_.end());
  return true;
}

const Fix& Trajectory::nearest(double time_s) const {
  return *std::ranges::min_element(fixes_, {}, [&](const Fix& fix) { return std::abs(fix.time_s - time_s); });
}

// Each fix gives a forecast, and so does the chord from the nearest fix to each other one. The surest
// frequency and the surest drift are kept.
Fix Trajectory::forecast(double time_s) const {
  // Counts its time from `time_s`, and takes out the known bend, which is nothing there.
  const auto straightened = [&](Fix fix) {
    fix.time_s -= time_s;
    fix.hz -= 0.5 * bend_hz_s2_ * fix.time_s * fix.time_s;
    fix.drift_hz_s -= bend_hz_s2_ * fix.time_s;
    return fix;
  };
  Fix best{.time_s = time_s, .error_hz = INFINITY, .drift_error_hz_s = INFINITY};
  const auto offer = [&](double hz, double error_hz, double drift_hz_s, double drift_error_hz_s) {
    if (error_hz < best.error_hz) std::tie(best.hz, best.error_hz) = std::pair(hz, error_hz);
    if (drift_error_hz_s < best.drift_error_hz_s)
      std::tie(best.drift_hz_s, best.drift_error_hz_s) = std::pair(drift_hz_s, drift_error_hz_s);
  };

  const Fix a = straightened(nearest(time_s));
  const double bend = kEarthBendPerHz * std::abs(a.hz) + bend_error_hz_s2_;
  for (const Fix& fix : fixes_) {
    const Fix b = straightened(fix);
    const double to_a = std::abs(a.time_s);
    const double to_b = std::abs(b.time_s);
    offer(b.hz_at(0), b.error_hz + b.drift_error_hz_s * to_b + 0.5 * bend * to_b * to_b, b.drift_hz_s,
          b.drift_error_hz_s + bend * to_b);
    const double chord_s = std::abs(b.time_s - a.time_s);
    if (chord_s == 0) continue;
    const double slope = (b.hz - a.hz) / (b.time_s - a.time_s);
    offer(a.hz - slope * a.time_s,
          (a.error_hz * to_b + b.error_hz * to_a) / chord_s + 0.5 * bend * to_a * to_b, slope,
          (a.error_hz + b.error_hz) / chord_s +
              bend * std::max(0.5 * std::abs(a.time_s + b.time_s), 0.25 * chord_s));
  }
  return best;
}

}  // namespace beamsift
