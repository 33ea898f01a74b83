#pragma once

// Gives files the same sample type, so that they can be joined or searched as beams of one observation.

#include <memory>
#include <span>

#include "pipeline/core/source.hpp"

namespace beamsift {

// A source that gives the same samples in `type`, or `source` itself if it has that type. Any type converts
// to float32. An integer converts to the type of the same size and the other sign, which moves every sample
// by half of the range. For any other pair the result is null.
std::shared_ptr<Source> as_type(std::shared_ptr<Source> source, SampleType type);

// Files from one recorder may be judged to hold different types, as when only some have negative samples. If
// the sources differ in type but agree in bits and polarisations, this replaces each by a source of floats.
// Null entries stay null.
void give_one_sample_type(std::span<std::shared_ptr<Source>> sources);

}  // namespace beamsift
