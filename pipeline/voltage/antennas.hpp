#pragma once

// The verdict that only voltages can give: whether one antenna supplies a tone.

#include <span>

#include "pipeline/core/candidate.hpp"
#include "pipeline/graph/activity.hpp"
#include "pipeline/voltage/host_beams.hpp"

namespace beamsift {

// Takes the tones that are about as strong in the incoherent beam as in any other, and measures each antenna
// along their tracks. A tone that one antenna supplies becomes `rfi`, and its reason names that antenna. The
// candidates are as the search gave them, before io::label(). Other kinds than tones are left alone.
void judge_antennas(const HostChanneliser& channeliser, std::span<Candidate> candidates, ThreadPool& pool,
                    Activity& activity);

}  // namespace beamsift
