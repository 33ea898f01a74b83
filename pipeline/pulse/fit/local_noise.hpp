#pragma once

#include <array>

#include "pipeline/pulse/fit/batch.hpp"

namespace beamsift {

// The noise around a pulse, for boxcars of half its width, its width and twice its width. Widths are in
// spectra, and variances are multiples of white noise's.
struct LocalNoise {
  double baseline = 0;  // per spectrum and channel
  std::array<double, 3> widths{1, 2, 4};
  std::array<double, 3> variances{1, 1, 1};

  // Measures it in the reader's next answer, which is a long series at the track's DM and in its band.
  static LocalNoise read(const PulseTrack& track, SeriesReader& answers);

  // Interpolates between the three widths.
  double variance(double width) const;
  // A level's samples are scaled to unit noise, which raises a steady offset.
  double baseline_on(int level) const { return baseline * std::sqrt(unit_of(level)); }
};

}  // namespace beamsift
