#pragma once

// Decides which of a chunk's suspects (suspects.hpp) are impulses, and so are removed. Left in, each impulse
// would raise the first pass's noise, give seeds on every track that crosses it, and need a fit.
//
// A suspect is an impulse if its measured delay is surely too short for the sky, or if boxes like it keep
// coming. The fit would call both kinds interference. Anything else is left for the fit to judge.

#include <vector>

#include "pipeline/pulse/cleaning/suspects.hpp"
#include "pipeline/pulse/recurrence.hpp"

namespace beamsift {

// The value of ImpulseSearch::sure_delay.
double sure_impulse_delay(const PulsePlan& plan);

// `first` is the first spectrum of the suspect's chunk, counted as Blip::time is.
Blip blip_of(const ImpulseSuspect& suspect, Index first);

// Takes the suspects of one beam's chunk in any order, and keeps the impulses among them, in the order in
// which they were found. `recent` holds the beam's earlier suspects, and gets these.
void keep_impulses(std::vector<ImpulseSuspect>& suspects, Index first, Recurrence& recent);

}  // namespace beamsift
