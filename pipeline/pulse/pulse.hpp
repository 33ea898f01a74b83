#pragma once

// A pulse as the search describes it on its way from a seed to a candidate. Times, widths and dispersion
// delays are in spectra, and channels count by rising frequency.

#include <array>
#include <vector>

#include "pipeline/pulse/plan.hpp"

namespace beamsift {

// The samples that a pulse is summed over: a boxcar in each of some channels, along a dispersion curve.
// Spectrum i covers the times from i to i + 1.
struct PulseTrack {
  double time = 0;   // of the boxcar's centre in the band's highest channel, even if `channels` omits that
  double delay = 0;  // across the whole band
  double width = 1;
  Range channels;

  // The time of the boxcar's centre in a channel that has this Dispersion::share().
  double time_at(double share) const { return time + delay * share; }
  bool operator==(const PulseTrack&) const = default;
};

// The models of interference that the sky's is compared with (fit/evidence.hpp).
enum class Rival {
  undispersed,  // one pulse of DM 0
  narrowband,   // the same, in a few channels
  packets,      // several undispersed pulses in different channels, which some DM lines up
  chirp,        // a sweep that is linear in frequency
};

// The time and the dispersion delay of a pulse's centre, as PulseTrack counts them, and one standard
// deviation of each.
struct Arrival {
  double time = 0;
  double delay = 0;
  double time_error = 0;
  double delay_error = 0;
};

// How far a pulse's light reaches from the centre of its track, on one side.
struct PulseReach {
  double spectra = 0;
  bool parted = false;  // it ends in a valley, and another pulse lies beyond
};

// A pulse's spectrum is kept in this many equal pieces of the band, to be compared with other beams' spectra.
constexpr int kProfilePieces = 16;

// A seed, which is a peak of the first pass, or what a fit has made of a seed.
struct Pulse {
  Index beam = 0;
  PulseTrack track;
  double snr = 0;
  double valid_fraction = 1;  // the share of the track's samples that are present
  // Channels that its sums leave out, because a brighter pulse that has yet to be fitted crosses there
  // (fit/waiting.hpp).
  Range hidden{};
  // The noise around a fit: its mean for one sample of one channel, and its variance as a multiple of white
  // noise's.
  double baseline = 0;
  double variance = 1;

  // Only a fit that passes has the rest. The S/N in each piece of the band is 0 outside the track's channels.
  std::array<float, kProfilePieces> spectrum{};
  Arrival arrival{};
  double evidence = 0;  // as in Candidate, against `rival`
  Rival rival = Rival::undispersed;
  PulseReach ahead{};
  PulseReach behind{};
  bool remnant = false;  // it is what the erasure of another pulse left (fit/footprint.hpp)
  PulseTrack leader{};   // the first component of the same burst to be fitted, which may be this one
};

// What the tracker has to report of some beams after one chunk.
struct ChunkPulses {
  std::vector<Pulse> found;    // the fits that pass the threshold
  std::vector<Pulse> waiting;  // the strongest seeds that are still to be fitted
  Index dropped = 0;           // how many seeds were lost to `max_seeds`
};

// A free choice of sub-band raises S/N squared by about this much in noise alone. With that as a penalty,
// noise passes about as often in some sub-band as in the whole band.
constexpr double kChanceGain = 9;

// The figure by which fits are compared: S/N squared, less the penalty for choosing a sub-band.
inline double merit(const PulsePlan& plan, const Pulse& pulse) {
  return pulse.snr * pulse.snr - (pulse.track.channels == plan.band() ? 0 : kChanceGain);
}

// Whether a fit reaches the user's threshold.
inline bool passes(const PulsePlan& plan, const Pulse& pulse) {
  return merit(plan, pulse) >= plan.settings.snr * plan.settings.snr;
}

// Whether a fit that passes is interference, whatever other beams hold. A tie goes to the sky.
inline bool is_interference(const PulsePlan& plan, const Pulse& pulse) {
  return pulse.evidence < 0 || plan.dispersion.dm_of(pulse.arrival.delay) < plan.settings.rfi_dm;
}

// Whether the boxcar or the arrival times lie within half a spectrum of the longest delay that a fit may try.
inline bool at_dm_limit(const PulsePlan& plan, const Pulse& pulse) {
  return std::max(pulse.track.delay, pulse.arrival.delay) > plan.max_fit_delay - 0.5;
}

// The channels of both tracks in which their boxcars touch.
Range channels_touching(const Dispersion& dispersion, const PulseTrack& a, const PulseTrack& b);

// The share of a pulse's S/N that the boxcar of another track picks up, from 0 for tracks that never touch to
// 1 for equal tracks. It takes the overlap at the middle of the channels where they touch, so it errs on the
// high side.
double coupling(const Dispersion& dispersion, const PulseTrack& signal, const PulseTrack& other);

}  // namespace beamsift
