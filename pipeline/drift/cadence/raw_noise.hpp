#pragma once

// The noise of a scan's samples as they were recorded. S/N counts in the local noise, so only this can tell
// that a band of noise has made a scan too deaf to show a signal. Each function returns a standard deviation
// in the units of the samples, or 0 if there are no samples that vary.

#include "pipeline/core/source.hpp"
#include "pipeline/drift/track.hpp"

namespace beamsift {

// Along a track through a window. `samples` has the window's spectra, and the input's channels `held`.
double noise_along(const Header& header, const Track& track, Rows samples, Index spectra, Range held);

// The same, read from a source. Throws InputError if the source does.
double noise_along(Source& source, const Track& track, Range window, ThreadPool& pool);

// The median over the band. It stands for the scan's gain, which a recorder may set anew for each scan.
double typical_noise(Source& source, ThreadPool& pool);

}  // namespace beamsift
