#pragma once

// Converts the notations in which headers give right ascension and declination.

#include <optional>
#include <string>

namespace beamsift::io {

// Reads [-]dd:mm[:ss.s], and returns degrees. `degrees_per_unit` is 15 for hours, and 1 for degrees. The
// result is empty for text with no digit, such as a placeholder, and NaN for any other text that is no angle.
std::optional<double> sexagesimal(const std::string& text, double degrees_per_unit);

// SIGPROC packs hours or degrees into one number, as ddmmss.s. These convert from and to that form, and keep
// the unit. Unpacking gives NaN if the minutes or seconds are over 60.
double unpack_angle(double packed);
double pack_angle(double angle);

}  // namespace beamsift::io
