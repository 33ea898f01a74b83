#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "pipeline/data/range.hpp"

namespace beamsift::io {

// Which watched files were searched together as beams. That depends on when they came, so a restart must
// take it from here, or it could join them differently and log their signals again. The file has a line for
// each group: its observation's id and its members' digests. Safe from any thread.
class BeamJournal {
 public:
  // The caller is the directory's only writer.
  explicit BeamJournal(const std::filesystem::path& directory);

  struct Group {
    std::string observation;  // under the settings of its day
    Index files = 0;

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the implied comparison with 0
    auto operator<=>(const Group&) const = default;
  };
  std::optional<Group> group_of(const std::filesystem::path& file) const;
  // It is on disk when this returns.
  void record(const std::string& observation, std::span<const std::filesystem::path> files);

 private:
  void remember(const std::string& line);

  std::filesystem::path path_;
  mutable std::mutex mutex_;
  std::map<std::string, Group> groups_;
};

}  // namespace beamsift::io
