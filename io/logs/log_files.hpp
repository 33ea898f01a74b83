#pragma once

// Reading the logs of an output folder. Nothing here writes or locks, so a daemon may be using it.

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.hpp"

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

// Visits the lines of all of them.
void read_log(const std::filesystem::path& directory, std::string_view log,
              const std::function<void(const std::string&)>& visit);

struct LogFile {
  // Null if it has been renamed since.
  std::unique_ptr<File> open() const;

  std::filesystem::path path;
  std::uint64_t inode;
  std::chrono::nanoseconds changed;
};

// Those of them that are not empty, as they were at one moment between rotations.
std::vector<LogFile> written_generations(const std::filesystem::path& directory, std::string_view log);

// Throws UsageError unless it has either log.
void require_output_folder(const std::filesystem::path& directory);

// The next string that follows `opening`, a key with its colon and three quotes, or nothing. It must need no
// escapes. `line` is moved on to it.
std::string_view take_text(std::string_view& line, std::string_view opening);

// The id of the observation that a line of either log belongs to.
std::string observation_of(std::string_view line);

}  // namespace beamsift::io
