#include "pipeline/pulse/fit/waiting.hpp"

#include "pipeline/pulse/fit/ghosts.hpp"

namespace beamsift {
namespace {

// The coarsest level that has two samples across the track. Its noise is measured there.
int noise_level(const PulseTrack& track) { return std::max(0, std::ilogb(track.width / 2)); }

// The channels in which `strong` may light the track of `weak`, or the stretch around it in which its noise
// is measured.
Range crossing(const PulsePlan& plan, const Pulse& strong, const Pulse& weak) {
  constexpr double kLitWidths = 16;  // a scattering tail falls by 10^4 in 7 widths
  const PulseTrack light{strong.track.time, strong.track.delay, kLitWidths * strong.track.width, plan.band()};
  const PulseTrack stretch{weak.track.time, weak.track.delay,
                           std::ldexp(kNoiseSamples, noise_level(weak.track)), plan.band()};
  return channels_touching(plan.dispersion, light, stretch);
}

}  // namespace

double ready_time(const PulsePlan& plan, const Pulse& pulse, double share) {
  const PulseTrack& track = pulse.track;
  // A scattering tail stays above the noise for longer, the brighter the pulse is.
  const double tail = (0.5 + 0.6 * std::log(std::max(1.0, pulse.snr / 4))) * track.width + 0.5;
  const double dm_error =
      std::min<double>(track.width / plan.dispersion.share_across(track.channels), plan.chunk);
  return std::max(track.time_at(share) + tail + 3 * track.width + dm_error, kWarmUpWidths * track.width);
}

bool would_blur(const PulsePlan& plan, const Pulse& pulse, double now) {
  const int level = std::min(noise_level(pulse.track), plan.level_count() - 1);
  return std::ranges::any_of(std::array{0.0, 1.0}, [&](double share) {
    const double age = now + plan.chunk - pulse.track.time_at(share) + std::ldexp(kNoiseSamples / 2, level);
    return age > plan.history.reach(level, share);
  });
}

bool hide_crossings(const PulsePlan& plan, std::span<const Pulse> others, double now, Pulse& seed) {
  Pulse trial = seed;
  for (const Pulse& strong : others) {
    if (strong.snr <= seed.snr || ready_time(plan, strong) <= now || !disturbs(plan, strong, trial)) continue;
    const Range crossed = crossing(plan, strong, seed);
    trial.hidden = trial.hidden.empty() ? crossed : trial.hidden.hull(crossed);
  }
  const Range channels = seed.track.channels;
  if (2 * channels.within(trial.hidden).size() > channels.size()) return false;
  return std::exchange(seed.hidden, trial.hidden) != trial.hidden;
}

}  // namespace beamsift
