#pragma once

#include <filesystem>
#include <memory>

#include "pipeline/data/settings.hpp"
#include "pipeline/data/source.hpp"

namespace beamsift::io {

// Tells the format from the content, not the name. Throws InputError with the cause; the caller
// adds the path.
std::unique_ptr<Source> open_source(const std::filesystem::path& path, const SampleSettings& settings);

}  // namespace beamsift::io
