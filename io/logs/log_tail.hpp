#pragma once

#include "io/logs/candidate_parser.hpp"
#include "io/logs/log_cursor.hpp"

namespace beamsift::io {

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
  Index number_ = 0;
  Index skipped_ = 0;
  CandidateParser parser_;
};

}  // namespace beamsift::io
