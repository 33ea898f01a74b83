#pragma once

// Finds the date of a SPEAD observation. A timestamp counts clock ticks from an epoch that the stream does
// not state, and wraps to 0 when its item is full. This machine's clock supplies what is missing.

#include "io/input_settings.hpp"

namespace beamsift::io {

struct Dating {
  double epoch_mjd = 0;  // the date from which the observation's timestamps count
  // Set only if the data do not seem to be live: how long before their arrival the configured epoch dates
  // them. It is negative for a date in the future.
  std::optional<double> age_s;
};

// The date that this machine's clock showed at that moment.
double machine_mjd(Instant moment);

// Dates an observation whose first heap arrived at `arrival_mjd` with that timestamp, in an item of `bits`
// bits.
//
// If the layout has an epoch, whole wraps are added to it, provided that this brings the heap to the present.
// Otherwise the data are a replay, and the epoch is kept as it is. If the layout has no epoch, the heap is
// taken to have just been observed, unless its timestamp is plainly Unix time.
Dating date_observation(const SpeadLayout& layout, Index timestamp, int bits, double arrival_mjd);

}  // namespace beamsift::io
