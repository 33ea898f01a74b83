#pragma once

#include <memory>

#include "io/file.hpp"
#include "io/logs/log_pages.hpp"

namespace beamsift::io {

// Reads one of a folder's logs in order, rotated files first. It follows the log as it grows and is rotated.
class LogCursor {
 public:
  // If the file of `start` is no longer there, it starts at the beginning.
  LogCursor(std::filesystem::path directory, std::string_view log, std::optional<LogPlace> start = {});

  // Whole lines of one file, up to that many bytes unless one is longer. Empty if there is none yet.
  std::string take(Index most_bytes);

  // Of the next line.
  LogPlace place() const { return {file_ ? file_->inode() : 0, offset_}; }
  const std::filesystem::path& path() const { return path_; }
  // Warns if the file goes on past its last line's end.
  void note_if_torn() const;

 private:
  std::string read(Index most_bytes);

  std::filesystem::path directory_;
  std::string_view log_;
  std::filesystem::path path_;
  std::unique_ptr<File> file_;
  Index offset_ = 0;
};

// Calls `visit` with each line, less its end.
template <class Visit>
void for_each_line(std::string_view lines, const Visit& visit) {
  for (std::size_t end = 0; (end = lines.find('\n')) != std::string_view::npos; lines.remove_prefix(end + 1))
    visit(lines.substr(0, end));
}

}  // namespace beamsift::io
