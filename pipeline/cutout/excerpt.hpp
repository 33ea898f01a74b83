#pragma once

// Chooses and reads the samples around a candidate, for its cut-out file and its plot.

#include "pipeline/core/source.hpp"

namespace beamsift {

// Which of a beam's samples to take. `bin` spectra are added together into each row. Channels are in the
// input's order.
struct Cut {
  Region region;
  Index bin = 1;
};

// How long after the start of the header's data that date is, in seconds.
inline double seconds_into(const Header& header, double mjd) {
  return (mjd - header.start_mjd) * kDaySeconds;
}

// The spectrum that a time, counted in spectra, lies in. Times far outside any data are clamped, and NaN
// gives 0.
Index floor_to_index(double value);

// That region, within the data. A large cut adds spectra together: up to `harmless_bin` of them to save room,
// and more only if it would otherwise be too large to hold.
Cut binned(Region region, double harmless_bin, const Header& header);

// The channels between two frequencies, given in either order, for `duration_s` from `first_s` after the
// start of the data.
Cut cut_between(double from_mhz, double to_mhz, double first_s, double duration_s, const Header& header);

// The samples of a cut as floats, [row][channel]. Rows at either end in which nothing could be read are left
// out.
struct Excerpt {
  Excerpt(Source& source, const Cut& cut);

  float* row(Index spectrum) { return &samples[spectrum * header.channels]; }
  const float* row(Index spectrum) const { return &samples[spectrum * header.channels]; }

  Header header;  // of the rows; its sample type is still the source's
  Index bin;
  std::vector<float> samples;  // NaN for missing
};

// The type in which a cut-out stores sums of `bin` samples. It is an unsigned integer if the sums fit one,
// since few programs read signed ones.
SampleType stored_type(SampleType source, Index bin);

}  // namespace beamsift
