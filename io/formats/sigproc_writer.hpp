#pragma once

// Writes SIGPROC filterbanks that other programs can read, such as cut-outs and simulated data.

#include <filesystem>

#include "pipeline/core/source.hpp"

namespace beamsift::io {

// Writes the whole source, in bounded memory. Its header must have one polarisation, and the `bits` of its
// sample type. Gaps in the source are not marked. The file appears under its name only when it is whole, so a
// watched folder never sees part of it. Throws std::system_error.
void write_sigproc(const std::filesystem::path& path, Source& source, ThreadPool& pool);

}  // namespace beamsift::io
