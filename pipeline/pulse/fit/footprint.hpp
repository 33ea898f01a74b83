#pragma once

// What a fitted pulse takes with it when it is erased, and what its erasure may leave.

#include <span>

#include "pipeline/pulse/pulse.hpp"
#include "pipeline/pulse/series_sums.hpp"

namespace beamsift {

// The track with all that a fit that passes leaves above the noise.
PulseTrack footprint(const PulsePlan& plan, const Pulse& pulse);
Erasure erasure_of(const PulsePlan& plan, const Pulse& pulse);

// The share of `track` that lies in `area`.
double share_inside(const PulsePlan& plan, const PulseTrack& area, const PulseTrack& track);

// Whether `weak` is what the erasure of `strong` left: a rim, a tail, another scintle, or more of a signal
// that is beyond the limit on width or DM. Such a fit is erased and not logged.
bool is_remnant(const PulsePlan& plan, const Pulse& strong, const Pulse& weak);
// Whether `weak` lies between the footprints of a far brighter burst and its remnants, which are among
// `erased`. A long scattering tail is erased in several pieces, and no one of them need hold half of what is
// left.
bool is_between_remnants(const PulsePlan& plan, std::span<const Pulse> erased, const Pulse& weak);

// Whether two pulses are near enough, in time and in DM, to be components of one burst.
bool are_components(const PulsePlan& plan, const Pulse& first, const Pulse& second);

}  // namespace beamsift
