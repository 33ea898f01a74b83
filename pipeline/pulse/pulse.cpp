#include "pipeline/pulse/pulse.hpp"

namespace beamsift {

// The distance between the two centres is at_top + growth * share, so the boxcars touch in one range of
// channels.
Range channels_touching(const Dispersion& dispersion, const PulseTrack& a, const PulseTrack& b) {
  const double touch = (a.width + b.width) / 2;
  const double at_top = b.time - a.time;
  const double growth = b.delay - a.delay;
  if (std::min(at_top, at_top + growth) >= touch || std::max(at_top, at_top + growth) <= -touch) return {};
  const Range shared = a.channels.within(b.channels);
  if (growth == 0 || shared.empty()) return shared;
  const auto [low, high] = std::minmax({(-touch - at_top) / growth, (touch - at_top) / growth});
  return shared.within(dispersion.channels_between(low, high));
}

double coupling(const Dispersion& dispersion, const PulseTrack& signal, const PulseTrack& other) {
  const Range shared = channels_touching(dispersion, signal, other);
  if (shared.empty()) return 0;
  const double apart =
      std::abs(other.time - signal.time + (other.delay - signal.delay) * dispersion.mean_share(shared));
  const double overlap = std::min({signal.width, other.width, (signal.width + other.width) / 2 - apart});
  return static_cast<double>(shared.size()) * overlap /
         std::sqrt(static_cast<double>(signal.channels.size() * other.channels.size()) * signal.width *
                   other.width);
}

}  // namespace beamsift
