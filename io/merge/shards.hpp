#pragma once

// Merges the output folders of a search that was divided into shards. Each shard leaves a mark in its
// folder's `.shards/`, by which `merge` knows what the shards together should have searched.

#include <map>
#include <span>

#include "io/logs/output_folder.hpp"
#include "io/logs/records.hpp"

namespace beamsift::io {

// The name of each observation's input, by the observation's id.
using ObservationNames = std::map<std::string, std::string>;

// The mark of one shard. The constructor writes that the shard has begun. Failures throw std::system_error.
class ShardMark {
 public:
  // `groups` has the files of all the shards, with one group for each observation. A group is the
  // observation's beams or, if `joined`, its parts in time.
  ShardMark(const std::filesystem::path& directory, Shard shard,
            std::span<const std::vector<std::filesystem::path>> groups, bool joined,
            const SearchSettings& settings);

  // Writes that the shard has been through all its inputs, which gave the observations `own`.
  void finish(const ObservationNames& own) const;

 private:
  Json mark_;
  std::filesystem::path path_;
};

// Adds the shards' candidates and cut-outs to `output`, and one record for each observation. `cutout_bytes`
// is the budget for the cut-outs. Returns whether every shard was there and done, and every observation
// complete. Whatever is missing is reported as an error. It may be run again as more shards finish.
bool merge_shards(std::span<const std::filesystem::path> folders, OutputFolder& output, Index cutout_bytes);

}  // namespace beamsift::io
