#pragma once

#include <vector>

#include "pipeline/pulse/dispersion.hpp"

namespace beamsift {

// A boxcar along a sweep, in spectra. Spectrum i covers the times from i to i + 1.
struct PulseTrack {
  double time = 0;  // of its centre in the band's highest channel, which `channels` may not include
  double sweep = 0;
  double width = 1;
  Range channels;

  double time_at(double share) const { return time + sweep * share; }
};

enum class PulseShape {
  dispersed,
  undispersed,  // no sweep at all explains it as well
  narrowband,   // a few channels hold it, and any DM can line up a few blips
};

// A seed, or what a fit has made of one.
struct Pulse {
  Index beam = 0;
  PulseTrack track;
  double snr = 0;
  double valid_fraction = 1;
  PulseShape shape = PulseShape::dispersed;
};

// One span's news from some beams.
struct SpanPulses {
  std::vector<Pulse> found;
  std::vector<Pulse> waiting;  // the strongest seeds that are still to be fitted
};

// The share of a signal's S/N that the boxcar of another track picks up, at most.
double coupling(const Dispersion& dispersion, const PulseTrack& signal, const PulseTrack& other);

}  // namespace beamsift
