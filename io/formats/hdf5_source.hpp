#pragma once

// A Breakthrough Listen HDF5 file as a Source.

#include <filesystem>
#include <memory>

#include "pipeline/core/settings.hpp"
#include "pipeline/core/source.hpp"

namespace beamsift::io {

// Chunks that are damaged or were never written become gaps when they are read. Throws InputError with the
// cause, or std::system_error if the file cannot be opened.
std::unique_ptr<Source> open_hdf5(const std::filesystem::path& path, const SampleSettings& settings);

// Whether the source is an HDF5 file that only points to samples in other files.
bool samples_lie_elsewhere(const Source& source);

}  // namespace beamsift::io
