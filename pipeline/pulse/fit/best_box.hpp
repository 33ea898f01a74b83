#pragma once

#include "pipeline/pulse/fit/local_noise.hpp"

namespace beamsift {

// Tries every boxcar of `widths` on each of the reader's next `trials` series, which are of one level and
// length. Gives the pulse the S/N, time, delay, width and valid fraction of the best. Of equal ones, that is
// the first by series, then by width, and then by time. If none has a positive sum, only the S/N changes, to
// 0.
void move_to_best_box(SeriesReader& answers, int trials, Range widths, const LocalNoise& noise, Pulse& pulse);

}  // namespace beamsift
