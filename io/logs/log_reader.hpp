#pragma once

// Reads a log forwards or backwards while it may be growing and being rotated. Nothing here writes or locks.
// A file that cannot be read throws std::system_error. Each `log` is kCandidates or kObservations.

#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>

#include "io/logs/field_records.hpp"
#include "io/logs/log_files.hpp"

namespace beamsift::io {

// A bookmark between two lines of a log. It stays valid however the log is rotated, and it can be stored.
struct LogPlace {
  // Reads what text() wrote, in this release or the first. Throws UsageError for any other text.
  static LogPlace parse(const std::string& text);
  std::string text() const;

  std::uint64_t file = 0;              // LogFile::id; 0 for the start of the log
  std::uint64_t last_line = 0;         // the digest of the line before the place
  std::chrono::nanoseconds changed{};  // the file's time, which tells its successor once it is removed
  Index offset = 0;                    // in bytes
  std::uint64_t inode = 0;             // a place that release 0.1 stored has only this and the offset
};

// Where a place lies in a list of the log's files.
struct Located {
  std::size_t file = 0;  // an index into the list, or its size if the place is past every file
  Index offset = 0;
};

// Finds a place among `files`. A place whose file has been removed is at the start of the next file. Returns
// nothing if the files have been rotated since they were listed.
std::optional<Located> locate(const LogPlace& place, const std::vector<LogFile>& files);

// Reads one log in order, rotated files first, and gives each line once. It follows the log as that grows and
// is rotated. One thread at a time may use it.
class LogCursor {
 public:
  LogCursor(std::filesystem::path directory, std::string_view log, LogPlace start = {})
      : directory_(std::move(directory)), log_(log), place_(start) {}

  // Returns the next whole lines, all from one file: at most `most_bytes`, unless the first line is longer.
  // The result is empty if there is no new line yet.
  std::string take(Index most_bytes);

  // Visits each whole line that has come since the last call, without its newline.
  void for_each_line(const std::function<void(std::string_view)>& visit);
  // Warns that the line being visited is damaged, and names its file and its number. `more` ends the warning.
  void warn_of_damage(std::string_view more = {}) const;
  // The place before the next line that take() will give.
  const LogPlace& place() const { return place_; }

  // Warns if the log ends with an unfinished line. It is for a reader that will not wait for the rest.
  void finish() const;

 private:
  void note_if_torn() const;
  // Reads from the open file. Closes it if it has been emptied, and so no longer has the cursor's place.
  std::string read(Index most_bytes);
  bool is_current() const { return file_ && !listed_.compressed && leads_to(directory_ / log_, *file_); }
  // The cursor stays where it is if the file has been rotated meanwhile.
  void move_to(const LogFile& listed, Index offset);

  std::filesystem::path directory_;
  std::string_view log_;
  LogPlace place_;
  LogFile listed_;
  Index line_number_ = 0;             // in the file, of the line that for_each_line() is visiting
  std::shared_ptr<const File> file_;  // it is read to its end even if it has been removed
};

// Reads a folder's candidates in order, in constant memory. Damaged lines are skipped with a warning. One
// thread at a time may use it.
class LogTail {
 public:
  // Gets a candidate and its line of the log. Both are valid only during the call.
  using Visit = std::function<void(const Candidate&, std::string_view text)>;

  // Throws UsageError if the folder has no logs.
  explicit LogTail(const std::filesystem::path& directory);

  // Visits the candidates that have been logged since the last call.
  void poll(const Visit& visit);
  // Does the same, and then warns of an unfinished last line.
  void finish(const Visit& visit);

 private:
  LogCursor cursor_;

  Index skipped_ = 0;
  CandidateParser parser_;
};

// The log was rotated while it was being read backwards. The caller should try again.
struct LogRotated : std::runtime_error {
  LogRotated() : std::runtime_error("the log is being rotated; ask again") {}
};

// The part of the log that read_backwards() may visit, and the most that it may read of it.
struct PageLimits {
  std::optional<LogPlace> before;
  std::optional<LogPlace> after;
  Index most_bytes = std::numeric_limits<Index>::max();
};

// The two ends of what read_backwards() visited.
struct PageEnds {
  std::optional<LogPlace> older;  // where it stopped, or nothing if no older line is within the limits
  LogPlace newer;                 // where it began
};

// Visits whole lines, newest first, until `visit` returns false or a limit is reached. The newest lines cost
// the same however long the log is. Throws LogRotated.
PageEnds read_backwards(const std::filesystem::path& directory, std::string_view log,
                        const PageLimits& limits, const std::function<bool(std::string_view)>& visit);

// Returns the place after the log's last whole line.
LogPlace end_of_log(const std::filesystem::path& directory, std::string_view log);

}  // namespace beamsift::io
