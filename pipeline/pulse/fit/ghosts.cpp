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

}  // namespace

bool explains(const PulsePlan& plan, const Pulse& strong, const Pulse& weak) {
  // A seed in a sub-band may be the first part of a burst whose rest is still arriving.
  PulseTrack whole = strong.track;
  whole.channels = plan.band();
  whole.width *= 2;
  const auto channels = [](const PulseTrack& track) { return static_cast<double>(track.channels.size()); };
  const double least_snr = std::max(1.5, 0.15 * weak.snr);
  // The squared coupling that it takes to reach that S/N.
  const double needed = weak.valid_fraction * least_snr * least_snr * channels(strong.track) /
                        (strong.snr * strong.snr * channels(whole));
  if (coupling_is_below(plan.dispersion, whole, weak.track, needed)) return false;
  const double share = coupling(plan.dispersion, whole, weak.track);
  return share * share > needed;
}

bool fails_with(const PulsePlan& plan, const Pulse& failed, const Pulse& seed) {
  constexpr double kNearlySame = 0.7;
  return seed.snr <= failed.snr && coupling(plan.dispersion, failed.track, seed.track) > kNearlySame;
}

}  // namespace beamsift
