#pragma once

// Finds the files of a logged observation again. A file that `search` or `serve` has since met under another
// name gets no second record, so its new place is noted in the output folder's `.moved/`.

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "io/logs/records.hpp"
#include "pipeline/core/logged_files.hpp"
#include "pipeline/core/thread_pool.hpp"

namespace beamsift::io {

LoggedFiles logged_files_from(const Json& record);

// Notes where one of the observation's inputs is now, and what it holds.
void note_moved(const std::filesystem::path& directory, const std::string& observation, Index input,
                const std::filesystem::path& path, const std::string& content);

struct SearchedFile {
  // Of its content, the first release's records say nothing.
  enum class State { same, unknown, changed, gone };
  std::filesystem::path path;
  State state;
};

// A file is read whole if it has been written or touched since its search.
SearchedFile find_searched_file(const std::filesystem::path& directory, const LoggedFiles& logged,
                                Index input, ThreadPool& pool);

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
