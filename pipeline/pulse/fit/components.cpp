#include "pipeline/pulse/fit/components.hpp"

#include <array>

namespace beamsift {
namespace {

// A valley is at most this share of the lower peak beside it, and below that peak by this many standard
// deviations. Two equal Gaussians have such a valley once they are 1.4 widths at half height apart.
constexpr double kValleyDepth = 0.5;
constexpr double kValleySigmas = 3;

double level_of(Series::Box box) { return box.sum / std::max(box.count, 1e-9); }

bool rises(Series::Box valley, Series::Box peak, double sigmas = kValleySigmas) {
  return valley.count > 0 && peak.count > 0 &&
         level_of(peak) - level_of(valley) > sigmas * std::sqrt(1 / valley.count + 1 / peak.count);
}
bool is_deep(Series::Box valley, Series::Box peak, double sigmas = kValleySigmas) {
  return rises(valley, peak, sigmas) && level_of(valley) < kValleyDepth * level_of(peak);
}

// The best boxcar of up to `widest` samples that lies within `times`. It is empty if none has a positive sum.
Range best_boxcar(const PulseProfile& profile, Range times, Index widest) {
  Range best;
  for (Index width = 1; width <= widest; width += ceil_div(width, 4)) {
    for (Index start = times.begin; start + width <= times.end; ++start) {
      if (profile.box({start, start + width}).power() > profile.box(best).power())
        best = {start, start + width};
    }
  }
  return best;
}

// The fit's pulse, moved to a boxcar of its profile.
Pulse pulse_in(const PulseFit& fit, const PulseProfile& profile, Range box) {
  Pulse pulse = fit.pulse;
  pulse.track.time = (profile.first + static_cast<double>(box.begin + box.end) / 2) * profile.unit;
  pulse.track.width = static_cast<double>(box.size()) * profile.unit;
  pulse.snr = profile.box(box).snr();
  return pulse;
}

// Walks out from the pulse's boxcar, later if `side` is 1 and earlier if it is -1, until the light ends or
// rises again. The steps grow, so that a faint tail is followed too. A long step would dilute a brief pulse
// on that tail, so the walk also ends before any sample that stands `threshold` deviations above a valley.
PulseReach walk_out(const PulseProfile& profile, int side, double threshold) {
  // A step is lit above this S/N. A dark one is passed if what lies beyond it is surely lit. With a lower
  // limit, noise would often stretch the erasure of a wide pulse over a burst that crosses it.
  constexpr double kLitSnr = 2;
  constexpr double kSureSnr = 3.5;
  const Index width = profile.own.size();
  const auto beyond = [&](Index distance, Index size) {
    return profile.box(
        Range{0, size}.shifted(side > 0 ? profile.own.end + distance : profile.own.begin - distance - size));
  };
  const auto reach = [&](double distance, bool parted) {
    return PulseReach{(static_cast<double>(width) / 2 + distance) * profile.unit, parted};
  };
  Series::Box valley;
  double valley_distance = 0;
  Index lit = 0;
  for (Index distance = 0, step = 0;; distance += step) {
    step = std::max(ceil_div(width, 3), distance / 4);
    const Series::Box here = beyond(distance, step);
    if (here.count == 0) break;
    if (rises(valley, beyond(distance, 2 * step))) {
      const bool deep =
          is_deep(valley, beyond(distance, 2 * step)) || is_deep(valley, beyond(distance + step, 2 * step));
      if (deep) return reach(valley_distance, true);
    }
    for (Index place = distance; place < distance + step; ++place) {
      const Series::Box before = beyond(place - width - 1, width);
      if (is_deep(before, beyond(place, 1), threshold)) return reach(static_cast<double>(place - 1), true);
    }
    if (valley.count == 0 || level_of(here) < level_of(valley)) {
      valley = here;
      valley_distance = static_cast<double>(distance) + static_cast<double>(step) / 2;
    }
    if (here.snr() >= kLitSnr) lit = distance + step;
    if (here.snr() < kLitSnr && beyond(distance, 2 * (distance + width)).snr() < kSureSnr) break;
  }
  // A quarter of a width more takes in what a Gaussian has above a tenth of its peak, however faint it is.
  return reach(static_cast<double>(lit) + static_cast<double>(width) / 4, false);
}

}  // namespace

std::vector<PulseFit*> part_components(PulseTrials& trials, PulseTrials::Fits fits) {
  // Two boxcars must lower chi-squared by this much more than one: five standard deviations.
  constexpr double kPartingGain = 25;
  const std::vector<PulseProfile> profiles = trials.profiles(fits, 12, {-1, 1});
  std::vector<PulseFit*> moved;
  for (std::size_t i = 0; i < fits.size(); ++i) {
    const PulseProfile& profile = profiles[i];
    const Index widest = profile.own.size() / 2;
    const Range times = profile.own.widened(widest / 2);
    const Range first = best_boxcar(profile, times, widest);
    const Range second =
        std::ranges::max(std::array{best_boxcar(profile, {times.begin, first.begin - 1}, widest),
                                    best_boxcar(profile, {first.end + 1, times.end}, widest)},
                         {}, [&](Range box) { return profile.box(box).power(); });
    const Range gap{std::min(first.end, second.end), std::max(first.begin, second.begin)};
    if (second.empty() || !passes(trials.plan(), pulse_in(*fits[i], profile, second)) ||
        !is_deep(profile.box(gap), std::ranges::min(profile.box(first), profile.box(second), {}, level_of)) ||
        profile.box(first).power() + profile.box(second).power() <
            profile.box(profile.own).power() + kPartingGain)
      continue;
    fits[i]->pulse = pulse_in(*fits[i], profile, first);
    moved.push_back(fits[i]);
  }
  return moved;
}

void measure_reach(PulseTrials& trials, PulseTrials::Fits fits) {
  // In widths. A scattering tail falls by 10^4 in 7 of its best boxcar's, and scatters more at the foot of
  // the band. The first pass reports one peak in 16 samples, or about 5 widths, so nearer pulses may lack a
  // seed.
  constexpr Bounds kProfileWidths{-8, 20};
  constexpr Index kNearPulseWidths = 8;
  const std::vector<PulseProfile> profiles = trials.profiles(fits, 4, kProfileWidths);
  for (std::size_t i = 0; i < fits.size(); ++i) {
    const PulseProfile& profile = profiles[i];
    Pulse& pulse = fits[i]->pulse;
    pulse.ahead = walk_out(profile, -1, trials.plan().settings.snr);
    pulse.behind = walk_out(profile, 1, trials.plan().settings.snr);
    const Index centre = (profile.own.begin + profile.own.end) / 2;
    const Range near = profile.own.widened(kNearPulseWidths * profile.own.size());
    for (const Range side : {Range{near.begin, centre - std::llround(pulse.ahead.spectra / profile.unit)},
                             Range{centre + std::llround(pulse.behind.spectra / profile.unit), near.end}}) {
      const Pulse seed = pulse_in(*fits[i], profile, best_boxcar(profile, side, 2 * profile.own.size()));
      if (seed.snr > trials.plan().screen_snr)
        fits[i]->neighbours.push_back(
            {.beam = seed.beam, .track = seed.track, .snr = seed.snr, .hidden = seed.hidden});
    }
  }
}

}  // namespace beamsift
