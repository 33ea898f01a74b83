#pragma once

#include "pipeline/core/logged_line.hpp"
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

// How much later a pulse comes at `mhz` than at `top_mhz`.
inline double dispersion_delay_s(double constant, double dm, double mhz, double top_mhz) {
  return constant * dm * (1 / (mhz * mhz) - 1 / (top_mhz * top_mhz));
}

// A pulse's sweep has this many of its widths on either side. FETCH's images take 64 of a power of two, or
// all 128 after the pulse if its sweep is short.
constexpr double kMarginWidths = 96;

// A pulse's sweep over the whole band, or a tone's window, with noise around it.
Cut cut_around(const LoggedLine& line, const Header& header, double dispersion_constant);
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
