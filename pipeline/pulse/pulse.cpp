#include "pipeline/pulse/pulse.hpp"

namespace beamsift {

double coupling(const Dispersion& dispersion, const PulseTrack& signal, const PulseTrack& other) {
  // The distance between the two centres is at_top + growth * share, so the boxcars touch in one range of
  // channels.
  const double touch = (signal.width + other.width) / 2;
  const double at_top = other.time - signal.time;
  const double growth = other.delay - signal.delay;
  if (std::min(at_top, at_top + growth) >= touch || std::max(at_top, at_top + growth) <= -touch) return 0;
  Range shared = signal.channels.within(other.channels);
  if (growth != 0) {
    const auto [low, high] = std::minmax({(-touch - at_top) / growth, (touch - at_top) / growth});
    shared = shared.within(dispersion.channels_between(low, high));
  }
  if (shared.empty()) return 0;
  const double apart = std::abs(at_top + growth * dispersion.mean_share(shared));
  const double overlap = std::min({signal.width, other.width, touch - apart});
  return static_cast<double>(shared.size()) * overlap /
         std::sqrt(static_cast<double>(signal.channels.size() * other.channels.size()) * signal.width *
                   other.width);
}

}  // namespace beamsift
