#include "io/formats/angles.hpp"

#include <cmath>
#include <cstdio>

namespace beamsift::io {
namespace {

// Exactly 60 minutes or seconds are allowed, since writers that round produce them.
double angle_of(double whole, double minutes, double seconds) {
  if (!(minutes >= 0 && minutes <= 60 && seconds >= 0 && seconds <= 60)) return NAN;
  return std::copysign(std::abs(whole) + minutes / 60 + seconds / 3600, whole);
}

}  // namespace

std::optional<double> sexagesimal(const std::string& text, double degrees_per_unit) {
  if (text.find_first_of("0123456789") == std::string::npos) return std::nullopt;
  double whole = 0;
  double minutes = 0;
  double seconds = 0;
  if (std::sscanf(text.c_str(), "%lf:%lf:%lf", &whole, &minutes, &seconds) < 2) return NAN;
  return degrees_per_unit * angle_of(whole, minutes, seconds);
}

double unpack_angle(double packed) {
  const double size = std::abs(packed);
  return angle_of(std::trunc(packed / 1e4), std::floor(std::fmod(size, 1e4) / 100), std::fmod(size, 100));
}

double pack_angle(double angle) {
  // Rounding to a millionth of a second comes first, so that the seconds cannot come out just under 60.
  const double seconds = std::round(std::abs(angle) * 3600e6) / 1e6;
  return std::copysign(std::floor(seconds / 3600) * 1e4 + std::floor(std::fmod(seconds, 3600) / 60) * 100 +
                           std::fmod(seconds, 60),
                       angle);
}

}  // namespace beamsift::io
