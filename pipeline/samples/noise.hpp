#pragma once

#include "pipeline/core/header.hpp"
#include "pipeline/samples/segment.hpp"

namespace beamsift {

// Detected power in two polarisations is chi-squared with this many degrees of freedom.
double degrees_of_freedom(const Header& header);

// The chance that chi-squared noise lies more than `sigmas` above its mean.
double tail_probability(double degrees, double sigmas);

// The clip is set so far out that its correction is tiny, so data of another distribution than the
// header implies are not harmed by it.
Clipping plan_clipping(double degrees);

}  // namespace beamsift
