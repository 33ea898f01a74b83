#pragma once

// Reading a log from its end, so that the newest lines cost the same however long it is.

#include <filesystem>
#include <functional>
#include <optional>

#include "pipeline/data/range.hpp"

namespace beamsift::io {

// The start of a line. It stays good when the log is rotated.
struct LogPlace {
  // Throws UsageError.
  static LogPlace parse(const std::string& text);
  std::string text() const;

  std::uint64_t inode = 0;
  Index offset = 0;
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

// Visits whole lines, newest first, until `visit` returns false.
PageEnds read_backwards(const std::filesystem::path& directory, std::string_view log,
                        const PageLimits& limits, const std::function<bool(std::string_view)>& visit);

}  // namespace beamsift::io
