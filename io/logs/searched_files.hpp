#pragma once

// Finds the files of a logged observation again. A file that `search` or `serve` has since met under another
// name gets no second record, so its new place is noted in the output folder's `.moved/`.

#include <filesystem>

#include "io/logs/records.hpp"
#include "pipeline/core/logged_files.hpp"
#include "pipeline/core/thread_pool.hpp"

namespace beamsift::io {

LoggedFiles logged_files_from(const Json& ending);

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

}  // namespace beamsift::io
