#pragma once

#include "io/logs/log_files.hpp"

namespace beamsift::io {

// A point between two lines of a log. It stays good however the log is rotated.
struct LogPlace {
  // Throws UsageError.
  static LogPlace parse(const std::string& text);
  std::string text() const;

  std::uint64_t file = 0;              // its id; 0 for the start of the log
  std::uint64_t last_line = 0;         // the digest of the line before it
  std::chrono::nanoseconds changed{};  // of the file, to tell which came after it once it is removed
  Index offset = 0;
  std::uint64_t inode = 0;  // in place of all but the offset, in a place that version 1 stored
};

// Where a place is now. A place whose file has been removed is at the start of the next.
struct Located {
  std::size_t file = 0;  // among those given; their count if it is past them all
  Index offset = 0;
};

// Nothing if the files have been rotated since they were listed.
std::optional<Located> locate(const LogPlace& place, const std::vector<LogFile>& files);

}  // namespace beamsift::io
