#pragma once

// The files of an output folder's two logs, and the lines of text in them. Nothing here writes or locks, so a
// daemon may be using the files. A file that cannot be read throws std::system_error.
//
// A log is its current file and the rotated files beside it, whose names add digits, dots and dashes, and
// perhaps ".gz". Rotation renames, copies and compresses files, and inodes are reused, so a file is known
// only by its first line.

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

// Returns the digest of a line with its newline. Digests are stored, so they are the same in every release.
std::uint64_t line_digest(std::string_view line);

// One file of a log, with at least one whole line.
struct LogFile {
  // Opens the file, or returns null if it has been rotated since it was listed. A compressed file is unpacked
  // into a temporary one.
  std::shared_ptr<const File> open() const;
  // Whether the file that open() gave still starts with this one's first line. Rotation by copying empties a
  // file and starts it anew.
  bool is(const File& opened) const;

  std::filesystem::path path;
  std::uint64_t id = 0;          // tells the file from the log's others, whatever it is named
  std::uint64_t first_line = 0;  // the digest of its first line
  std::chrono::nanoseconds changed{};
  bool current = false;  // it has the log's own name
  bool compressed = false;
};

// Lists the log's files, oldest first, as they were at one moment between rotations. A copy that is still
// being made is left out. `log` is kCandidates or kObservations.
std::vector<LogFile> written_generations(const std::filesystem::path& directory, std::string_view log);
// Returns the current file, if it has a whole line. The cost does not depend on the number of rotated files.
std::optional<LogFile> current_generation(const std::filesystem::path& directory, std::string_view log);

// Whether `path` still names that open file. Rotation or deletion may have parted them.
bool leads_to(const std::filesystem::path& path, const File& file);

// Reads whole lines from `offset` on: at most `most_bytes`, unless the first line is longer. The result is
// empty if there is no whole line.
std::string lines_at(const File& file, Index offset, Index most_bytes);
// Returns the offset that follows the last newline before `offset`, or 0 if there is none.
Index line_start_before(const File& file, Index offset);
// Returns the digest of the line that ends at `offset`. That is 0 at the start of the file, and nothing if no
// line ends there.
std::optional<std::uint64_t> digest_before(const File& file, Index offset);
// Returns the digest of the last line in `lines`, which must end with a newline.
std::uint64_t digest_of_last(std::string_view lines);

// Calls `visit` with each whole line, without its newline.
template <class Visit>
void for_each_line(std::string_view lines, const Visit& visit) {
  for (std::size_t end = 0; (end = lines.find('\n')) != std::string_view::npos; lines.remove_prefix(end + 1))
    visit(lines.substr(0, end));
}

// Visits the log's whole lines in order. If `visit` throws Json::exception, that line is skipped with a
// warning.
void read_log(const std::filesystem::path& directory, std::string_view log,
              const std::function<void(const std::string&)>& visit);

// Throws UsageError if the directory has neither log.
void require_output_folder(const std::filesystem::path& directory);

// Returns the next JSON string in `line` that follows `opening`, such as `"id":"`, and moves `line` on to the
// start of that string. The result is empty if there is none. The string must contain no escapes.
std::string_view take_text(std::string_view& line, std::string_view opening);

// Returns the id of the observation that a line of either log belongs to.
std::string observation_of(std::string_view line);
// Returns the observation's id that a candidate's id starts with.
inline std::string observation_in_id(const std::string& id) { return id.substr(0, id.find('-')); }

}  // namespace beamsift::io
