#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace beamsift::io {

// The first release's `.beam-groups`, which says which watched files it searched together as beams. It has a
// line for each group: its observation's id, and a digest of each member's name, size and time. Records now
// say what their inputs held, so nothing is added to it.
class BeamJournal {
 public:
  explicit BeamJournal(const std::filesystem::path& directory);

  std::optional<std::string> observation_with(const std::filesystem::path& file) const;

 private:
  std::map<std::string, std::string> observations_;  // by digest
};

}  // namespace beamsift::io
