#pragma once

#include <filesystem>
#include <memory>

#include "pipeline/data/settings.hpp"
#include "pipeline/data/source.hpp"

namespace beamsift::io {

bool is_hdf5(const std::filesystem::path& path);

std::unique_ptr<Source> open_hdf5(const std::filesystem::path& path, const SampleSettings& settings);

}  // namespace beamsift::io
