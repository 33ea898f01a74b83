#pragma once

#include <deque>

#include "io/logs/log_files.hpp"

namespace beamsift::io {

// Appends whole lines to one log, and keeps up with its rotation without being told. Failures throw
// std::system_error. One thread at a time uses it.
//
// Rotation by copying and then emptying the file drops what is written in between. So the writer keeps its
// latest lines, and writes those that the copy lacks again, at the start of the emptied file.
class LogWriter {
 public:
  // Creates the log if it is missing, and removes a last line that a crash left unfinished.
  LogWriter(std::filesystem::path directory, std::string_view log);

  // If it fails, the log has no part of them.
  void append(std::string_view lines);
  // Goes on in a new file if the log has been renamed, emptied or removed.
  void follow_rotation();
  // To sync, which may be done while others append.
  std::shared_ptr<File> file() const { return file_; }

 private:
  void open();
  void write(std::string_view lines);
  bool has_its_name() const;
  // The lines that were written to the file and that its rotated copy lacks.
  std::string lacking_in_copy() const;

  std::filesystem::path directory_;
  std::string_view log_;
  std::shared_ptr<File> file_;
  std::uint64_t first_line_ = 0;    // its digest
  Index size_ = 0;                  // as this writer left it
  std::deque<std::string> latest_;  // they end at size_
  Index latest_bytes_ = 0;
  std::string owed_;  // lines to be written again
};

}  // namespace beamsift::io
