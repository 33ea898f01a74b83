#pragma once

#include "io/formats/library_process.hpp"

namespace beamsift::io {

// For the library process: what CFITSIO finds in a PSRFITS file, as FitsFile takes it. Throws InputError with
// the cause.
Message describe_fits(const std::string& path);

}  // namespace beamsift::io
