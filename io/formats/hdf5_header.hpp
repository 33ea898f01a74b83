#pragma once

#include <hdf5.h>

#include "pipeline/data/header.hpp"

namespace beamsift::io {

// The header of a Breakthrough Listen dataset, without `sample_type`. Sizes come from its shape, since
// the attributes that repeat them may be absent or stale. Throws InputError with the cause.
Header read_hdf5_header(hid_t dataset);

}  // namespace beamsift::io
