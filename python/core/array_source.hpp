#pragma once

// Reads an observation straight from a NumPy array's memory.

#include <nanobind/ndarray.h>

#include <memory>

#include "pipeline/core/settings.hpp"
#include "pipeline/core/source.hpp"

namespace beamsift::python {

// [beam][time][channel], with any strides.
using SampleArray = nanobind::ndarray<nanobind::ro, nanobind::ndim<3>, nanobind::device::cpu>;

// Returns a source for each beam. They only point into the array, which must outlive them, so any thread may
// use them without the GIL. Integers of up to 16 bits are read as they are, and other numbers as 32-bit
// floats. `settings` give the header. Throws UsageError for another type of number or a header that lacks its
// band or its time, and InputError for one that cannot be.
std::vector<std::shared_ptr<Source>> sources_in(const SampleArray& array, const HeaderSettings& settings);

}  // namespace beamsift::python
