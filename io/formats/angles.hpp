#pragma once

#include <optional>
#include <string>

namespace beamsift::io {

// From [-]dd:mm[:ss.s], in degrees. Empty for text with no digit, such as a placeholder, and NaN for any
// other.
std::optional<double> sexagesimal(const std::string& text, double degrees_per_unit);

// SIGPROC packs hours or degrees as ddmmss.s. NaN if the minutes or seconds are over 60.
double unpack_angle(double packed);
double pack_angle(double angle);

}  // namespace beamsift::io
