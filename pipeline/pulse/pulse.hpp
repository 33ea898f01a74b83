#pragma once

#include <array>
#include <vector>

#include "pipeline/pulse/plan.hpp"

namespace beamsift {

// A boxcar along a delay, in spectra. Spectrum i covers the times from i to i + 1.
struct PulseTrack {
  double time = 0;  // of its centre in the band's highest channel, which `channels` may not include
  double delay = 0;
  double width = 1;
  Range channels;

  double time_at(double share) const { return time + delay * share; }
};

enum class PulseShape {
  dispersed,
  undispersed,  // no delay at all explains it as well
  narrowband,   // a few channels hold it, and any DM can candidate up a few blips
};

constexpr int kProfilePieces = 16;

// A seed, or what a fit has made of one.
struct Pulse {
  Index beam = 0;
  PulseTrack track;
  double snr = 0;
  double valid_fraction = 1;
  PulseShape shape = PulseShape::dispersed;
  // Of the noise around a fit, as in LocalNoise.
  double baseline = 0;
  double variance = 1;
  // The S/N of a fit that passes, in each equal piece of the whole band; 0 outside its own.
  std::array<float, kProfilePieces> spectrum{};
};

// One chunk's news from some beams.
struct ChunkPulses {
  std::vector<Pulse> found;
  std::vector<Pulse> waiting;  // the strongest seeds that are still to be fitted
  Index dropped = 0;           // seeds that `max_seeds` cost
};

// S/N squared, less what a free choice of sub-band gains by chance.
inline double merit(const PulsePlan& plan, const Pulse& pulse) {
  constexpr double kChanceGain = 9;
  return pulse.snr * pulse.snr - (pulse.track.channels == plan.band() ? 0 : kChanceGain);
}

// Noise passes about as often in some sub-band as in the whole.
inline bool passes(const PulsePlan& plan, const Pulse& pulse) {
  return merit(plan, pulse) >= plan.settings.snr * plan.settings.snr;
}

// Whether the fit ended at the highest DM that it may try.
inline bool at_dm_limit(const PulsePlan& plan, const PulseTrack& track) {
  return track.delay > plan.max_fit_delay - 0.5;
}

// The share of a signal's S/N that the boxcar of another track picks up, at most.
double coupling(const Dispersion& dispersion, const PulseTrack& signal, const PulseTrack& other);

}  // namespace beamsift
