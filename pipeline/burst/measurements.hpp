#pragma once

// What can be measured of one burst beyond its search's fit. docs/bursts.md gives the methods. A value that
// cannot be measured is NaN, and errors are one standard deviation. Both functions throw as SubBands does.

#include "pipeline/burst/dedispersed.hpp"

namespace beamsift {

struct StructureDm {
  double dm = NAN;
  double error = NAN;
  double scale_s = NAN;  // the finest time scale on which the burst has structure
};
// Finds the DM at which the burst's profile is sharpest. A burst whose parts drift down in frequency has its
// highest S/N at a larger DM, which lays the parts on each other.
StructureDm dm_of_most_structure(const DedispersedCutout& cutout, const PulseValues& pulse);

struct Scattering {
  double mhz = NAN;     // the frequency at which the times are quoted: the middle of the burst's band
  double time_s = NAN;  // NaN unless scattering fits clearly better than none
  double error_s = NAN;
  double limit_s = NAN;       // otherwise, an upper limit at two standard deviations
  double reduced_chi2 = NAN;  // of the fit. Well above 1, the burst is not one scattered Gaussian
};
// Fits a Gaussian that is smeared within each channel and then scattered, with any spectrum and a free DM.
Scattering fit_scattering(const DedispersedCutout& cutout, const PulseValues& pulse);

}  // namespace beamsift
