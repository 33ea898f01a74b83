#pragma once

// The distribution of radiometer noise in detected power. It is chi-squared, whose upper tail is much heavier
// than a Gaussian's when a sample averages few voltages, as it does at fine spectral resolution.

#include "pipeline/core/header.hpp"
#include "pipeline/samples/segment.hpp"

namespace beamsift {

// The degrees of freedom of one sample: 4 * channel width * spectrum length, for the real and imaginary parts
// of two polarisations. It is at least 2, which is one complex voltage.
double degrees_of_freedom(const Header& header);

// The chance that chi-squared noise of that many degrees of freedom lies more than `sigmas` standard
// deviations above its mean. It is an approximation, which tests/unit/calibration.cpp compares with tables at
// a chance of 0.001.
double tail_probability(double degrees, double sigmas);

// The inverse: the fewest deviations, from 3 up in steps of 0.01, beyond which that noise has at most this
// chance.
double tail_sigmas(double degrees, double chance);

// Chooses the clip for noise of that many degrees of freedom, and works out the bias that clipping causes.
// The clip is so far out that the correction is tiny, so it does no harm to data whose distribution is not
// what the header implies.
Clipping plan_clipping(double degrees);

}  // namespace beamsift
