#include "pipeline/pulse/fit/ghosts.hpp"

namespace beamsift {
namespace {

// A quick test that is true only if the square of coupling() is under `limit`. Most pairs of seeds cross so
// steeply that they touch in few channels, even if they do so where the dispersion curve is flattest.
bool coupling_is_below(const Dispersion& dispersion, const PulseTrack& signal, const PulseTrack& other,
                       double limit) {
  const Index top = std::max<Index>(1, other.channels.end - 1);
  const double per_channel =
      std::abs(other.delay - signal.delay) * dispersion.share_across({top - 1, top + 1});
  // They touch in at most (signal.width + other.width) / per_channel + 1 channels.
  const double overlap = (signal.width + other.width + per_channel) * std::min(signal.width, other.width);
  return overlap * overlap < limit * per_channel * per_channel * signal.width * other.width *
                                 static_cast<double>(signal.channels.size() * other.channels.size());
}

// A seed in a sub-band may be the first part of a burst whose rest is still arriving. This is all that it may
// light.
PulseTrack whole_of(const PulsePlan& plan, const Pulse& seed) {
  return {seed.track.time, seed.track.delay, 2 * seed.track.width, plan.band()};
}

}  // namespace

bool explains(const PulsePlan& plan, const Pulse& strong, const Pulse& weak) {
  const PulseTrack whole = whole_of(plan, strong);
  const auto channels = [](const PulseTrack& track) { return static_cast<double>(track.channels.size()); };
  const double least_snr = std::max(1.5, 0.15 * weak.snr);
  // The squared coupling that it takes to reach that S/N.
  const double needed = weak.valid_fraction * least_snr * least_snr * channels(strong.track) /
                        (strong.snr * strong.snr * channels(whole));
  if (coupling_is_below(plan.dispersion, whole, weak.track, needed)) return false;
  double share = coupling(plan.dispersion, whole, weak.track);
  if (!weak.hidden.empty() && share > 0) {
    const Range touching = channels_touching(plan.dispersion, whole, weak.track);
    share *=
        1 - static_cast<double>(touching.within(weak.hidden).size()) / static_cast<double>(touching.size());
  }
  return share * share > needed;
}

bool disturbs(const PulsePlan& plan, const Pulse& strong, const Pulse& weak) {
  // A run of channels counts in a pulse's spectrum from about this S/N (evidence.cpp).
  constexpr double kLitSnr = 4;
  const PulseTrack whole = whole_of(plan, strong);
  PulseTrack crossed = weak.track;
  crossed.channels = plan.band();
  crossed.channels = channels_touching(plan.dispersion, whole, crossed);
  if (crossed.channels.empty() || crossed.channels.within(weak.hidden) == crossed.channels) return false;
  const double whole_snr = strong.snr * std::sqrt(static_cast<double>(whole.channels.size()) /
                                                  static_cast<double>(strong.track.channels.size()));
  return whole_snr * coupling(plan.dispersion, whole, crossed) > kLitSnr || explains(plan, strong, weak);
}

bool fails_with(const PulsePlan& plan, const Pulse& failed, const Pulse& seed) {
  return seed.snr <= failed.snr && coupling(plan.dispersion, failed.track, seed.track) > kNearlySame;
}

}  // namespace beamsift
