#pragma once

#include <memory>
#include <span>

#include "pipeline/core/source.hpp"

namespace beamsift {

// The same samples in that type, or null if they cannot be. Integers whose sign differs are all moved by half
// of their range.
std::shared_ptr<Source> as_type(std::shared_ptr<Source> source, SampleType type);

// Files of one format may be judged to hold different types, as when only some have negative samples. Then
// this makes them all floats. Null ones stay null.
void give_one_sample_type(std::span<std::shared_ptr<Source>> sources);

}  // namespace beamsift
