#pragma once

// Weighs the sky against interference. The sky's model is a pulse that follows the dispersion curve, with any
// spectrum. Its rivals are one undispersed pulse, two or three of them in different channels, and a linear
// chirp. All are fitted to the same waterfall, and compared by chi-squared in the local noise. Each pays a
// cost, also in chi-squared, for the freedom that it has and for how seldom nature shows it.

#include "pipeline/pulse/fit/trials.hpp"
#include "pipeline/pulse/recurrence.hpp"

namespace beamsift {

// Gives each fit its pulse's `spectrum`, `arrival`, `evidence` and `rival`. The fits must have passed.
// `recent` has each of the engine's beams' interference.
void weigh_evidence(PulseTrials& trials, PulseTrials::Fits fits, std::span<const Recurrence> recent);

// A track as Recurrence counts it.
inline Blip blip_of(const Dispersion& dispersion, const PulseTrack& track) {
  return {track.time_at(dispersion.mean_share(track.channels)), track.width, track.channels};
}

// Whether a pulse in a few channels fits better than one from the sky does.
inline bool lost_to_narrowband(const Pulse& pulse) {
  return pulse.evidence < 0 && pulse.rival == Rival::narrowband;
}

}  // namespace beamsift
