#pragma once

// Reading a log from its end, so that the newest lines cost the same however long it is.

#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>

#include "io/logs/log_cursor.hpp"

namespace beamsift::io {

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
