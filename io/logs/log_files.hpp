#pragma once

// Reading the logs of an output folder. Nothing here writes or locks, so a daemon may be using it.

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/data/range.hpp"

namespace beamsift::io {

constexpr std::string_view kCandidates = "candidates.jsonl";
constexpr std::string_view kObservations = "observations.jsonl";

struct LinesRead {
  Index bytes = 0;    // of the lines that have their end
  bool torn = false;  // one without it follows them
};

// Visits each line that has its end. One that `visit` cannot parse is skipped with a warning.
LinesRead read_lines(const std::filesystem::path& path, const std::function<void(const std::string&)>& visit);

// A log's rotated files, oldest first, and then the log itself. Compressed ones end in letters.
std::vector<std::filesystem::path> generations(const std::filesystem::path& directory, std::string_view log);

// The id of the observation that a line of either log belongs to.
std::string observation_of(const std::string& line);

}  // namespace beamsift::io
