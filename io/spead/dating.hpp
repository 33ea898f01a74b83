#pragma once

// A SPEAD timestamp counts clock ticks from an epoch that the stream does not state, and wraps to 0 when its
// item is full. This machine's clock supplies what is missing.

#include "io/input_settings.hpp"

namespace beamsift::io {

struct Dating {
  double epoch_mjd = 0;  // from which the observation's timestamps count
  // Set if the data do not seem to be live: how long ago the configured epoch puts them.
  std::optional<double> age_s;
};

// This machine's date at that moment.
double machine_mjd(Instant moment);

// For an observation whose first heap has that timestamp, in an item of that many bits, and arrived then.
//
// With a configured epoch, whole wraps are added to it if that brings the heap to the present. Otherwise the
// data are a replay, and the epoch stands. Without one, the heap is taken to have just been observed, unless
// its timestamp is plainly Unix time.
Dating date_observation(const SpeadLayout& layout, Index timestamp, int bits, double arrival_mjd);

}  // namespace beamsift::io
