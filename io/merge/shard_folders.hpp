#pragma once

#include "io/logs/output_folder.hpp"

namespace beamsift::io {

// Says in its output folder whether a shard has been through all its inputs.
void mark_shard(const std::filesystem::path& directory, Shard shard, bool done);

// Adds the shards' lines and cut-outs to `output`, and one ending for each observation. Returns whether every
// shard was there and done; what was missing is logged.
bool merge_shards(std::span<const std::filesystem::path> folders, OutputFolder& output, Index cutout_bytes);

}  // namespace beamsift::io
