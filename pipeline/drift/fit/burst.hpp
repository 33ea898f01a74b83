#pragma once

#include <span>

#include "pipeline/drift/fit/trials.hpp"

namespace beamsift {

// The spectra in which a track's signal is on, given its sums in each: all of them, unless a run of
// at most half holds it with a clearly higher S/N.
Range rows_on(std::span<const TrialSums> rows);

}  // namespace beamsift
