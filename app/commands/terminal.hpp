#pragma once

// What the commands show: results on stdout, and messages and a progress bar on stderr. Any thread may print
// or log.

#include <string>
#include <string_view>

#include "pipeline/core/text.hpp"

namespace beamsift::app {

// Sends spdlog's messages to stderr, one line each. Call it before any file is opened, since it also puts
// /dev/null in the place of each standard stream that is closed.
void start_logging();

// Writes results to stdout at once, clear of the progress bar. A failure must not end a search whose
// logs can still be written, so it is logged once and remembered, and is not thrown.
void print(std::string_view text);
// Whether print() has lost results. A reader that closes its pipe, as `head` does, does not count.
bool printing_failed();

// A bar that is shown while this object lives, if stderr is a terminal. Only one may exist at a time.
class ProgressBar {
 public:
  explicit ProgressBar(std::string_view label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // `share` is the part of the work that is done, from 0 to 1.
  void show(double share) const;

 private:
  std::string label_;
  bool visible_;
};

}  // namespace beamsift::app
