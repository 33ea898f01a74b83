#pragma once

// The files of an output folder's logs. Nothing here writes or locks, so a daemon may be using them.
//
// A log is its current file and the rotated ones beside it, whose names add digits, dots and dashes, and
// perhaps ".gz". Rotation renames, copies and compresses them, and inodes are reused, so a file is known only
// by its first line.

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.hpp"

namespace beamsift::io {

constexpr std::string_view kCandidates = "candidates.jsonl";
constexpr std::string_view kObservations = "observations.jsonl";

// A digest that is the same in every release, since it is stored.
std::uint64_t line_digest(std::string_view line);

// One file of a log, with at least one whole line.
struct LogFile {
  // Null if it has been rotated since it was listed. A compressed one is unpacked into a temporary file.
  std::shared_ptr<const File> open() const;
  // Whether the file that open() gave is still this one. Rotation by copying empties it and starts it anew.
  bool is(const File& opened) const;

  std::filesystem::path path;
  std::uint64_t id = 0;          // tells it from the log's other files, whatever it is named
  std::uint64_t first_line = 0;  // its digest
  std::chrono::nanoseconds changed{};
  bool current = false;  // it has the log's own name
  bool compressed = false;
};

// The log's files, oldest first, as they were at one moment between rotations. A copy that is still being
// made is left out.
std::vector<LogFile> written_generations(const std::filesystem::path& directory, std::string_view log);
// The current file, if it has a line. It costs the same however many rotated ones there are.
std::optional<LogFile> current_generation(const std::filesystem::path& directory, std::string_view log);

// Whether `path` still names that open file, which rotation or deletion may have ended.
bool leads_to(const std::filesystem::path& path, const File& file);

// Whole lines from `offset` on, up to that many bytes unless one is longer. Empty if there is none.
std::string lines_at(const File& file, Index offset, Index most_bytes);
// The offset that follows the last line end before `offset`, or 0.
Index line_start_before(const File& file, Index offset);
// The digest of the line that ends at `offset`: 0 at the start of the file, and nothing if no line ends
// there.
std::optional<std::uint64_t> digest_before(const File& file, Index offset);
// The digest of the last of those whole lines.
std::uint64_t digest_of_last(std::string_view lines);

// Calls `visit` with each line, less its end.
template <class Visit>
void for_each_line(std::string_view lines, const Visit& visit) {
  for (std::size_t end = 0; (end = lines.find('\n')) != std::string_view::npos; lines.remove_prefix(end + 1))
    visit(lines.substr(0, end));
}

// Visits the log's whole lines in order. One that `visit` cannot parse is skipped with a warning.
void read_log(const std::filesystem::path& directory, std::string_view log,
              const std::function<void(const std::string&)>& visit);

// Throws UsageError unless it has either log.
void require_output_folder(const std::filesystem::path& directory);

// The next string that follows `opening`, a key with its colon and three quotes, or nothing. It must need no
// escapes. `line` is moved on to it.
std::string_view take_text(std::string_view& line, std::string_view opening);

// The id of the observation that a line of either log belongs to.
std::string observation_of(std::string_view line);
// The same from a candidate's id, which starts with it.
inline std::string observation_in_id(const std::string& id) { return id.substr(0, id.find('-')); }

}  // namespace beamsift::io
