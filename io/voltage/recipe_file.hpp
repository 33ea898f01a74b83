#pragma once

// Reads and writes BFR5, the HDF5 file in which MeerKAT and the VLA say which beams to form.

#include <filesystem>

#include "pipeline/voltage/voltages.hpp"

namespace beamsift::io {

// Reads it through the library process. The result's arrays agree with its sizes, none of which is 0. Throws
// InputError with the cause, to which the caller adds the path.
Recipe read_recipe(const std::filesystem::path& path);

// Writes a recipe whose beams all have positions. The file appears under its name only when it is whole.
// Throws std::runtime_error. It calls HDF5 in this process, so no other thread may call it meanwhile.
void write_recipe(const std::filesystem::path& path, const Recipe& recipe);

}  // namespace beamsift::io
