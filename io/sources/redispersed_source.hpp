#pragma once

// Undoes a dedispersion that the recorder has already applied.

#include <memory>

#include "pipeline/core/source.hpp"

namespace beamsift {

// Puts back the delays between channels that a recorder removed for the header's `reference_dm`. Without
// that, the very pulses that the recorder was set for would arrive in all channels at once, and be removed as
// interference.
//
// The highest channel keeps its times. The result is longer by the dispersion delay of the lowest channel,
// and gives floats, with NaN where a channel has no sample. Returns `source` itself if no channel would move.
std::shared_ptr<Source> redispersed(std::shared_ptr<Source> source);

// The spectra by which that makes the data longer. Both throw InputError for a `reference_dm` that cannot be.
Index longest_removed_delay(const Header& header);

}  // namespace beamsift
