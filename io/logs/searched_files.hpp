#pragma once

// Finds the files of a logged observation again, and checks that they still hold what was searched. A file
// that `search` or `serve` has since met under another name gets no second record, so its new path is noted
// in the output folder's `.moved/`.

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "io/logs/records.hpp"
#include "pipeline/core/logged_files.hpp"
#include "pipeline/core/thread_pool.hpp"

namespace beamsift::io {

// Reads an observation's record. Throws Json::exception if it is damaged.
LoggedFiles logged_files_from(const Json& record);

// Notes the new path of the observation's input with that index, and the digest of its `content`. Throws
// std::system_error.
void note_moved(const std::filesystem::path& directory, const std::string& observation, Index input,
                const std::filesystem::path& path, const std::string& content);

struct SearchedFile {
  // How the file compares with what was searched. It is `unknown` for a record of release 0.1, which has no
  // digest.
  enum class State { same, unknown, changed, gone };
  std::filesystem::path path;
  State state;
};

// Looks for the input with that index where it was searched, and then where it was last seen. A file is read
// whole if it has been written or touched since its search.
SearchedFile find_searched_file(const std::filesystem::path& directory, const LoggedFiles& logged,
                                Index input, ThreadPool& pool);

// Reads `.beam-groups`, in which release 0.1 noted the watched files that it searched together as beams. The
// file has a line for each group: the observation's id, and a digest of each member's name, size and time.
// Later releases do not add to it, since their records say what the inputs held.
class BeamJournal {
 public:
  explicit BeamJournal(const std::filesystem::path& directory);

  // Returns the id of the observation that had the file, if the file has not changed since.
  std::optional<std::string> observation_with(const std::filesystem::path& file) const;

 private:
  std::map<std::string, std::string> observations_;  // by digest
};

}  // namespace beamsift::io
