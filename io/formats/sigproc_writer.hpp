#pragma once

#include <filesystem>

#include "pipeline/core/source.hpp"

namespace beamsift::io {

// Writes a source of 8 bits or more as a filterbank, in bounded memory. The file appears under its name only
// when it is whole, so a watched folder never sees part of it.
void write_sigproc(const std::filesystem::path& path, Source& source, ThreadPool& pool);

}  // namespace beamsift::io
