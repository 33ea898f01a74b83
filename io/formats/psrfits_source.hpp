#pragma once

#include <filesystem>
#include <memory>

#include "pipeline/core/settings.hpp"
#include "pipeline/core/source.hpp"

namespace beamsift::io {

std::unique_ptr<Source> open_psrfits(const std::filesystem::path& path, const SampleSettings& settings);

}  // namespace beamsift::io
