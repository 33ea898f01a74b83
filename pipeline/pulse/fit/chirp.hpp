#pragma once

// Explains a waterfall as a chirp: a sweep that is linear in frequency.

#include "pipeline/pulse/fit/waterfall.hpp"

namespace beamsift {

// Gives a waterfall its flanks, as far as they lie in the band. Its pieces must have their channels.
void add_flanks(Waterfall& waterfall, Range band);

// The S/N squared of the best chirp. `track` has the pulse's time and width in the waterfall, and its score.
double chirp_score(const Waterfall& waterfall, const Sweep& track);

}  // namespace beamsift
