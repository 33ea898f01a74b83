#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <tuple>
#include <vector>

#include "pipeline/data/range.hpp"

namespace beamsift::io {

// Finds the files of a folder that have stopped changing. It polls, because change notices do not
// cross network file systems.
class WatchedFolder {
 public:
  using Clock = std::chrono::steady_clock;

  WatchedFolder(std::filesystem::path directory, double settle_s)
      : directory_(std::move(directory)), settle_(settle_s) {}

  // The folder's files in order of name, less hidden and temporary ones and the program's own output.
  // Throws std::filesystem::filesystem_error if it cannot be listed.
  std::vector<std::filesystem::path> list() const;

  // Each file that has been the same for the settling time and is not known to have a writer, once. A file
  // that changes comes again.
  std::vector<std::filesystem::path> poll(Clock::time_point now);

  // The files that the last poll saw.
  std::vector<std::filesystem::path> last_seen() const;

 private:
  struct Entry {
    std::tuple<Index, Index, Index, Index> version;
    Clock::time_point since;
    bool taken = false;
    bool mentioned = false;
  };

  std::filesystem::path directory_;
  std::chrono::duration<double> settle_;
  std::map<std::filesystem::path, Entry> entries_;
  bool unreachable_ = false;
};

}  // namespace beamsift::io
