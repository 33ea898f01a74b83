#pragma once

#include <memory>

#include "pipeline/core/source.hpp"

namespace beamsift {

// Puts back the delays between channels that a recorder removed for the header's `reference_dm`. Otherwise
// the very pulses that it was set for would arrive in all channels at once, and be removed as interference.
// The highest channel keeps its times. The result is longer by the delay of the lowest, and is of floats,
// with NaN where a channel has no sample. Returns `source` itself if no channel would move.
std::shared_ptr<Source> redispersed(std::shared_ptr<Source> source);

}  // namespace beamsift
