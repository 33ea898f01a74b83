#pragma once

#include <functional>
#include <memory>

#include "io/file.hpp"
#include "io/logs/line_parser.hpp"

namespace beamsift::io {

// Reads a folder's candidates in order, rotated files first, in constant memory. It follows the log as it
// grows and is rotated.
class LogTail {
 public:
  using Visit = std::function<void(const LoggedLine&, std::string_view text)>;

  // Throws UsageError if the folder has no logs.
  explicit LogTail(std::filesystem::path directory);

  // Visits the whole lines that have come since the last call.
  void poll(const Visit& visit);
  // The same, for a reader that will not wait for an unfinished last line.
  void finish(const Visit& visit);

 private:
  bool open_next(const Visit& visit);
  void read_on(const Visit& visit);
  void note_if_torn() const;

  std::filesystem::path directory_;
  std::filesystem::path path_;
  std::unique_ptr<File> file_;
  Index offset_ = 0;  // of the next line
  Index number_ = 0;
  Index skipped_ = 0;
  LineParser parser_;
};

}  // namespace beamsift::io
