#pragma once

// Decides which of a chunk's suspects (suspects.hpp) are impulses, and so are removed. Left in, each impulse
// would raise the first pass's noise, give seeds on every track that crosses it, and need a fit.
//
// A suspect is an impulse if its measured delay is surely too short for the sky, or if boxes like it keep
// coming, or if it is bright in more beams than a source can be. The last kind may be a bright source's
// sidelobes, so an impulse still counts for coincidence. A suspect that the chunk's edge has cut can only be
// of that kind. Anything else is left for the fit to judge.

#include <span>
#include <vector>

#include "pipeline/pulse/cleaning/suspects.hpp"
#include "pipeline/pulse/recurrence.hpp"

namespace beamsift {

// The value of ImpulseSearch::sure_delay.
double sure_impulse_delay(const PulsePlan& plan);

// `first` is the first spectrum of the suspect's chunk, counted as Blip::time is.
Blip blip_of(const ImpulseSuspect& suspect, Index first);

// Takes the suspects of one beam's chunk in any order, puts them in the order in which they were found, and
// makes those that recur `sure`. `recent` holds the beam's earlier suspects, and gets these.
void mark_recurring(std::vector<ImpulseSuspect>& suspects, Index first, Recurrence& recent);

// Whether mark_widespread() can mark anything in these beams.
bool shows_widespread(const BeamField& field);

// Takes the suspects of one chunk as [beam], and makes those `sure` whose middle lies in bright suspects of
// more than `max_beams` beams, not counting the strongest and its neighbours. So a new kind of interference
// need not be fitted in every beam until it has recurred.
void mark_widespread(const BeamField& field, std::span<std::vector<ImpulseSuspect>> suspects);

}  // namespace beamsift
