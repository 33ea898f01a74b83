#pragma once

// Notes in a shard's output folder, by which merge knows what the shards together should have searched.

#include <map>
#include <span>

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

// The indices below `count` that it lacks.
template <class Value>
std::vector<Index> absent_shards(Index count, const std::map<Index, Value>& present) {
  std::vector<Index> absent;
  for (Index index = 0; index < count; ++index) {
    if (!present.contains(index)) absent.push_back(index);
  }
  return absent;
}

struct ShardTally {
  bool all_done = true;
  // The observations of the searches whose shards are all done, and the error if one is not complete.
  std::map<std::string, std::string> expected;
};

// Logs an error for each search whose latest division lacks a shard.
ShardTally tally_shards(std::span<const std::filesystem::path> folders);

}  // namespace beamsift::io
