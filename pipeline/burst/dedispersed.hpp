#pragma once

// The samples around a pulse with its dispersion taken out, on which a burst is measured after its search.

#include <span>

#include "pipeline/core/source.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift {

// A dedispersed cut-out. Each channel is moved by a whole number of spectra, so no sample is interpolated.
struct DedispersedCutout {
  // Reads 32 widths on either side of the pulse, at the source's own resolution. Spectra are added together
  // only if there would be more than 2^26 samples. A `dm` other than the candidate's turns the track about
  // the middle of the pulse's band, so that the pulse stays in the middle. `masked` are channels to leave
  // out. `constant` is that of the dispersion law. Throws InputError if no sample can be read.
  DedispersedCutout(Source& source, const Candidate& candidate, double dm, double constant,
                    std::span<const Range> masked);

  // Its times are those of the highest channel, and its `reference_dm` is the DM that was taken out.
  Header header;
  std::vector<float> samples;  // as recorded: [spectrum][channel], with NaN for missing
  // For each channel, how much later the track lies than in the highest channel, since the delays were
  // rounded. In spectra.
  std::vector<double> late;
  double centre = 0;  // the pulse's time, in spectra from the start of the first
  double constant;
};

// The pulse's band of a cut-out, summed into sub-bands whose noise has a mean of 0 and a variance of 1.
struct SubBands {
  struct Band {
    double mhz;
    // These three are in bins, and the first two are means over its channels.
    double delay_per_dm;  // after the mean delay of all the sub-bands
    double late;          // as in DedispersedCutout
    double smear;         // the dispersion delay across one channel
    std::vector<float> values;
  };

  // Makes at most `most_bands` sub-bands. Spectra are added together until the pulse is at most
  // `most_width_bins` wide. A sub-band without noise to measure is left out, and if all are, this throws
  // InputError.
  SubBands(const DedispersedCutout& cutout, const PulseValues& pulse, Index most_bands,
           double most_width_bins);

  // The bins from `widths_before` the pulse to `widths_after` it, within the data.
  Range around(double widths_before, double widths_after) const;
  // The DM whose delay across the sub-bands is one bin.
  double dm_per_bin() const;

  std::vector<Band> bands;  // in the order of the channels
  Index bins = 0;
  double bin_s = 0;
  double centre = 0;  // of the pulse, in bins
  double width = 0;   // of the pulse, in bins
};

// The widths before and after a pulse that may hold its rise and its tail. The noise is measured outside
// them. A scattered pulse's best boxcar is about 1.3 scattering times, so 8 widths hold all but 3e-5 of its
// tail.
constexpr double kWidthsBeforePulse = 4;
constexpr double kWidthsAfterPulse = 8;

}  // namespace beamsift
