#pragma once

// Whether the lines of two nodes are one signal, from nothing but what they say.

#include "io/logs/logged_observation.hpp"

namespace beamsift::io {

// A line's twins have keys within its reach: seconds for pulses, and Hz for tones.
double match_key(const LoggedLine& line);
double match_reach(const LoggedLine& line, const LoggedObservation& observation);

// `observation` is either's.
bool same_event(const LoggedLine& a, const LoggedLine& b, const LoggedObservation& observation);

// Whether it was looking where and when the line is.
bool covers(const LoggedObservation& observation, const LoggedLine& line);

}  // namespace beamsift::io
