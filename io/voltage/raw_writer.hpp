#pragma once

// Writes simulated voltages as GUPPI RAW, in the form that MeerKAT's recorder does.

#include <filesystem>

#include "pipeline/voltage/voltages.hpp"

namespace beamsift::io {

// Writes the whole source as one file, in bounded memory. `block_samples` must divide its length, and it must
// start at a whole second. The file appears under its name only when it is whole. Throws std::system_error.
void write_raw(const std::filesystem::path& path, const VoltageSource& source, Index block_samples,
               ThreadPool& pool);

// Whether write_raw() wrote that file.
bool is_simulated_raw(const std::filesystem::path& path);

}  // namespace beamsift::io
