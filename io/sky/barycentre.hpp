#pragma once

// Refers times and frequencies at a telescope to the solar system's barycentre, through ERFA. docs/sky.md
// gives the terms and the accuracy.

#include <optional>

#include "pipeline/core/fields.hpp"
#include "pipeline/core/header.hpp"

namespace beamsift {

// A telescope's place and motion in the solar system at one moment.
class Observer {
 public:
  // `start_mjd` is in UTC, and `after_s` counts real seconds from it, so an observation may span a leap
  // second. Returns nothing outside the years 1972 to 2099: before them UTC had no leap seconds, and after
  // them the ephemeris ends.
  static std::optional<Observer> at(const Geocentric& place, double start_mjd, double after_s);

  // When a wavefront that reaches the telescope from that direction passes the barycentre, as an MJD in TDB.
  double barycentric_mjd(SkyPosition direction) const;
  // The frequency at the barycentre, of a signal from that direction that has `mhz` at the telescope.
  double barycentric_mhz(SkyPosition direction, double mhz) const;

 private:
  double day_ = 0;                      // a whole MJD
  double tdb_s_ = 0;                    // after the start of that day
  std::array<double, 3> position_s_{};  // in light seconds
  std::array<double, 3> beta_{};        // the velocity, over that of light
  double clock_rate_ = 1;               // of the telescope's clock, which its speed and gravity slow
};

}  // namespace beamsift
