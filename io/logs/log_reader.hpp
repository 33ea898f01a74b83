#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>

#include "io/logs/field_records.hpp"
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

// Reads one of a folder's logs in order, rotated files first. It follows the log as it grows and is rotated,
// and gives each line once. One thread uses it.
class LogCursor {
 public:
  LogCursor(std::filesystem::path directory, std::string_view log, LogPlace start = {})
      : directory_(std::move(directory)), log_(log), place_(start) {}

  // Whole lines of one file, up to that many bytes unless one is longer. Empty if there is none yet.
  std::string take(Index most_bytes);

  // Visits each whole line that has come since the last call, without its newline.
  void for_each_line(const std::function<void(std::string_view)>& visit);
  // Warns that the line being visited is damaged, and names its file and its number. `more` ends the warning.
  void warn_of_damage(std::string_view more = {}) const;
  // Of the next line.
  const LogPlace& place() const { return place_; }

  // Warns if the file goes on past its last line's end.
  void finish() const;

 private:
  void note_if_torn() const;
  // Closes the file if it no longer has the place.
  std::string read(Index most_bytes);
  bool is_current() const { return file_ && !listed_.compressed && leads_to(directory_ / log_, *file_); }
  // Stays where it is if the file has been rotated meanwhile.
  void move_to(const LogFile& listed, Index offset);

  std::filesystem::path directory_;
  std::string_view log_;
  LogPlace place_;
  LogFile listed_;
  Index line_number_ = 0;             // in the file, of the line that for_each_line() is visiting
  std::shared_ptr<const File> file_;  // is read to its end even if it is removed
};

// A folder's candidates in order, in constant memory. Damaged lines are skipped with a warning.
class LogTail {
 public:
  using Visit = std::function<void(const Candidate&, std::string_view text)>;

  // Throws UsageError if the folder has no logs.
  explicit LogTail(const std::filesystem::path& directory);

  // Visits the whole lines that have come since the last call.
  void poll(const Visit& visit);
  // The same, for a reader that will not wait for an unfinished last line.
  void finish(const Visit& visit);

 private:
  LogCursor cursor_;

  Index skipped_ = 0;
  CandidateParser parser_;
};

// The log was rotated while it was read. Reading it again will do.
struct LogRotated : std::runtime_error {
  LogRotated() : std::runtime_error("the log is being rotated; ask again") {}
};

struct PageLimits {
  std::optional<LogPlace> before;
  std::optional<LogPlace> after;
  Index most_bytes = std::numeric_limits<Index>::max();
};

struct PageEnds {
  std::optional<LogPlace> older;  // where it stopped, unless it read all
  LogPlace newer;                 // where it began
};

// Visits whole lines, newest first, until `visit` returns false. Throws LogRotated.
PageEnds read_backwards(const std::filesystem::path& directory, std::string_view log,
                        const PageLimits& limits, const std::function<bool(std::string_view)>& visit);

// The place after the log's last whole line.
LogPlace end_of_log(const std::filesystem::path& directory, std::string_view log);

}  // namespace beamsift::io
