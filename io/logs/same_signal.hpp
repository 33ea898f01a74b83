#pragma once

// Whether two searches of the same data measured one signal.
//
// Both saw the same noise, so their fits differ only as far as the masks, the cleaning or the data's length
// do. The tolerances are therefore tighter than those between beams or nodes.

#include "pipeline/core/header.hpp"
#include "pipeline/core/logged_line.hpp"

namespace beamsift::io {

// What must be known of a search to compare its candidates.
struct SearchFrame {
  Header header;
  double dispersion_constant = 0;
};

// Where a candidate is: a pulse's time in the middle of its band in seconds, or a tone's frequency in Hz.
double signal_key(const LoggedLine& line, const SearchFrame& frame);
// How far from that the key of the same signal can be in a search whose windows last up to `window_s`.
double signal_reach(const LoggedLine& line, const SearchFrame& frame, double window_s);

// How far apart they are, in seconds or Hz, or nothing if they are different signals. `shift_s` is added to
// the second's times.
std::optional<double> signal_separation(const LoggedLine& a, const SearchFrame& a_frame, const LoggedLine& b,
                                        const SearchFrame& b_frame, double shift_s);

// Whether they agree to the last digit, as only fits of the same samples do.
bool same_measurement(const LoggedLine& a, const LoggedLine& b);

}  // namespace beamsift::io
