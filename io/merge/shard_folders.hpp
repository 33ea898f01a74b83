#pragma once

#include "io/logs/output_folder.hpp"

namespace beamsift::io {

// Adds the shards' lines and cut-outs to `output`, and one ending for each observation. Returns whether every
// shard was there and done, and every observation complete; what was missing is logged.
bool merge_shards(std::span<const std::filesystem::path> folders, OutputFolder& output, Index cutout_bytes);

}  // namespace beamsift::io
