#pragma once

#include <string>
#include <string_view>

#include "pipeline/core/text.hpp"

namespace beamsift::app {

// Sends the log to stderr, one line a message. It must come before any file is opened, since it puts
// /dev/null in the place of each standard stream that is closed.
void start_logging();

// Writes results to stdout at once, clear of the progress bar. A failure must not end a search whose
// logs can still be written, so it is only remembered.
void print(std::string_view text);
// Whether results were lost, other than to a reader that closed its pipe.
bool printing_failed();

// Shown on stderr while this lives, if that is a terminal. One at a time.
class ProgressBar {
 public:
  explicit ProgressBar(std::string_view label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(double share) const;

 private:
  std::string label_;
  bool visible_;
};

}  // namespace beamsift::app
