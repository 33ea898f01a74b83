#pragma once

#include <filesystem>
#include <memory>

#include "pipeline/core/settings.hpp"
#include "pipeline/core/source.hpp"

namespace beamsift::io {

std::unique_ptr<Source> open_hdf5(const std::filesystem::path& path, const SampleSettings& settings);

// Whether it is an HDF5 file that only points to samples in other files.
bool samples_lie_elsewhere(const Source& source);

}  // namespace beamsift::io
