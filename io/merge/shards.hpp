#pragma once

// Notes in a shard's output folder, by which merge knows what the shards together should have searched.

#include <map>
#include <span>

#include "io/logs/output_folder.hpp"
#include "io/logs/records.hpp"

namespace beamsift::io {

// The name of each one's input, by the observation's id.
using ObservationNames = std::map<std::string, std::string>;

// Says that a shard has begun, and then that it has been through all its inputs.
class ShardMark {
 public:
  // `groups` has the files of every shard's observations: the beams of each or, if `joined`, its parts.
  ShardMark(const std::filesystem::path& directory, Shard shard,
            std::span<const std::vector<std::filesystem::path>> groups, bool joined,
            const SearchSettings& settings);

  void finish(const ObservationNames& own) const;

 private:
  Json mark_;
  std::filesystem::path path_;
};

// Adds the shards' lines and cut-outs to `output`, and one ending for each observation. Returns whether every
// shard was there and done, and every observation complete; what was missing is logged.
bool merge_shards(std::span<const std::filesystem::path> folders, OutputFolder& output, Index cutout_bytes);

}  // namespace beamsift::io
