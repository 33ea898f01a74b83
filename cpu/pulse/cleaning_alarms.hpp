#pragma once

// What the CPU's search for impulses needs of its loops for alarms.

#include "pipeline/pulse/cleaning/alarms.hpp"

namespace beamsift::cpu {

// The value that an alarm for those spectra of the first beam would have, from the sums that are open.
std::uint8_t open_alarm_value(const Alarms& alarms, IntRange spectra);

}  // namespace beamsift::cpu
