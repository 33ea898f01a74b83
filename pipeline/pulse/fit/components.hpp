#pragma once

// Reads a pulse's profile, which is its time series at its own DM and in its own band. The profile says where
// one component of a burst ends and the next begins, and how much must be erased with it.

#include "pipeline/pulse/fit/trials.hpp"

namespace beamsift {

// If a fit's boxcar covers two pulses with a valley between them, and each would pass alone, moves the fit to
// the brighter. Returns the fits that it moved, which are then rough.
std::vector<PulseFit*> part_components(PulseTrials& trials, PulseTrials::Fits fits);

// Gives each fit its pulse's `ahead` and `behind`, and its `neighbours`.
void measure_reach(PulseTrials& trials, PulseTrials::Fits fits);

}  // namespace beamsift
