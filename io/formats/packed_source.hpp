#pragma once

#include <filesystem>
#include <memory>

#include "io/formats/packed_header.hpp"
#include "pipeline/data/settings.hpp"
#include "pipeline/data/source.hpp"

namespace beamsift::io {

std::unique_ptr<Source> open_packed(const std::filesystem::path& path, const PackedHeader& parsed,
                                    const SampleSettings& settings);

}  // namespace beamsift::io
