#pragma once

#include "io/logs/log_place.hpp"

namespace beamsift::io {

// Reads one of a folder's logs in order, rotated files first. It follows the log as it grows and is rotated,
// and gives each line once. One thread uses it.
class LogCursor {
 public:
  LogCursor(std::filesystem::path directory, std::string_view log, LogPlace start = {})
      : directory_(std::move(directory)), log_(log), place_(start) {}

  // Whole lines of one file, up to that many bytes unless one is longer. Empty if there is none yet.
  std::string take(Index most_bytes);

  // Of the next line.
  const LogPlace& place() const { return place_; }
  const std::filesystem::path& path() const { return listed_.path; }
  // Warns if the file goes on past its last line's end.
  void finish() const;

 private:
  void note_if_torn() const;
  // Closes the file if it no longer has the place.
  std::string read(Index most_bytes);
  bool is_current() const;
  // Stays where it is if the file has been rotated meanwhile.
  void move_to(const LogFile& listed, Index offset);

  std::filesystem::path directory_;
  std::string_view log_;
  LogPlace place_;
  LogFile listed_;
  std::shared_ptr<const File> file_;  // is read to its end even if it is removed
};

}  // namespace beamsift::io
