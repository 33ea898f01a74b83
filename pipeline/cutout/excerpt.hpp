#pragma once

#include "pipeline/core/source.hpp"

namespace beamsift {

// Some of a beam's samples, and how many spectra are added into each row. It may reach past the data's ends.
struct Cut {
  Region region;
  Index bin = 1;
};

// Seconds from the start of the header's data.
inline double seconds_into(const Header& header, double mjd) {
  return (mjd - header.start_mjd) * kDaySeconds;
}

// The spectrum that a time, counted in spectra, lies in. Times far outside any data are clamped, and NaN
// gives 0.
Index floor_to_index(double value);

// That region, within the data. A large cut adds spectra together: up to `harmless_bin` of them to save room,
// and more only if it would otherwise be too large to hold.
Cut binned(Region region, double harmless_bin, const Header& header);

// Those frequencies, in either order, of `duration_s` from `first_s`.
Cut cut_between(double from_mhz, double to_mhz, double first_s, double duration_s, const Header& header);

// The samples of a cut, without the rows at its ends that have none.
struct Excerpt {
  Excerpt(Source& source, const Cut& cut);

  float* row(Index spectrum) { return &samples[spectrum * header.channels]; }
  const float* row(Index spectrum) const { return &samples[spectrum * header.channels]; }

  Header header;  // of the rows; its sample type is still the source's
  Index bin;
  std::vector<float> samples;  // NaN for missing
};

// As unsigned integers if the sums fit those, since few programs know signed ones.
SampleType stored_type(SampleType source, Index bin);

}  // namespace beamsift
