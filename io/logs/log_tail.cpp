#include "io/logs/log_tail.hpp"

#include <spdlog/spdlog.h>

#include "io/logs/log_files.hpp"

namespace beamsift::io {

LogTail::LogTail(const std::filesystem::path& directory) : cursor_(directory, kCandidates) {
  require_output_folder(directory);
}

void LogTail::poll(const Visit& visit) {
  constexpr Index kMostWarnings = 10;
  for (std::string lines; !(lines = cursor_.take(kMebibyte)).empty();) {
    if (cursor_.place().offset == std::ssize(lines)) number_ = 0;
    for_each_line(lines, [&](std::string_view text) {
      ++number_;
      if (const Candidate* line = parser_.parse(text)) {
        visit(*line, text);
      } else if (++skipped_ <= kMostWarnings) {
        spdlog::warn("{}:{}: skipping a line that is not a log record{}", cursor_.path().string(), number_,
                     skipped_ == kMostWarnings ? ", and any more in silence" : "");
      }
    });
  }
}

void LogTail::finish(const Visit& visit) {
  poll(visit);
  cursor_.finish();
}

}  // namespace beamsift::io
