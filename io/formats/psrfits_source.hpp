#pragma once

// A search-mode PSRFITS file as a Source.

#include <filesystem>
#include <memory>

#include "pipeline/core/settings.hpp"
#include "pipeline/core/source.hpp"

namespace beamsift::io {

// The source always gives floats, since the scales may change with every row. A channel with a weight of zero
// gives NaN, and rows that the recorder lost are gaps. Throws InputError with the cause, or std::system_error
// if the file cannot be opened.
std::unique_ptr<Source> open_psrfits(const std::filesystem::path& path, const SampleSettings& settings);

}  // namespace beamsift::io
