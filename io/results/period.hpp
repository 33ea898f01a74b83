#pragma once

// Finds the period that a source's pulses share, from their times alone. docs/sources.md gives the method.

#include <optional>
#include <vector>

namespace beamsift::io {

struct Period {
  double period_s;
  double error_s;      // one standard deviation
  double false_alarm;  // about how often pulses at random times would fit some period as well
};

// `times_s` has the arrival times of each observation, in any order and from any origin. Only gaps within one
// observation are used, so a clock need not be steady from one to the next. No period under `shortest_s` is
// tried. Returns nothing unless chance would fit as well less than once in a thousand.
std::optional<Period> find_period(std::vector<std::vector<double>> times_s, double shortest_s);

}  // namespace beamsift::io
