#pragma once

// How long a seed must wait for its fit, how long it can, and what it does if a brighter pulse would keep it
// waiting longer. `now` is the number of spectra that have been searched.

#include <span>

#include "pipeline/pulse/pulse.hpp"

namespace beamsift {

// No pulse is fitted until the data have lasted this many of its widths, so that its noise can be measured.
constexpr double kWarmUpWidths = 32;

// The earliest time at which a pulse can be fitted: it has reached the lowest channel, and enough noise
// follows it to measure a baseline. Or the same for the channel with that Dispersion::share().
double ready_time(const PulsePlan& plan, const Pulse& pulse, double share = 1);

// Whether the history would no longer have two samples across the pulse in the next chunk.
bool would_blur(const PulsePlan& plan, const Pulse& pulse, double now);

// Hides from a seed the channels in which it is crossed by those `others` that are brighter and still
// arriving, unless that would take over half of its band. Returns whether it hid any more.
bool hide_crossings(const PulsePlan& plan, std::span<const Pulse> others, double now, Pulse& seed);

}  // namespace beamsift
