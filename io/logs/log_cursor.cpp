#include "io/logs/log_cursor.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace beamsift::io {

// The check comes after the read, because the file may be emptied and filled again at any moment.
std::string LogCursor::read(Index most_bytes) {
  if (!file_) return {};
  std::string lines = lines_at(*file_, place_.offset, most_bytes);
  const std::chrono::nanoseconds changed = listed_.compressed ? listed_.changed : file_->changed();
  if (digest_before(*file_, place_.offset) != place_.last_line || !listed_.is(*file_)) {
    file_.reset();
    return {};
  }
  if (lines.empty()) return {};
  place_ = {listed_.id, digest_of_last(lines), changed, place_.offset + std::ssize(lines)};
  return lines;
}

bool LogCursor::is_current() const {
  struct stat named {};
  return file_ && !listed_.compressed && stat((directory_ / log_).c_str(), &named) == 0 &&
         named.st_ino == file_->inode();
}

void LogCursor::move_to(const LogFile& listed, Index offset) {
  std::shared_ptr<const File> file = listed.open();
  const std::optional<std::uint64_t> last_line = file ? digest_before(*file, offset) : std::nullopt;
  if (!last_line || !listed.is(*file)) return;
  note_if_torn();
  listed_ = listed;
  file_ = std::move(file);
  place_ = {listed.id, *last_line, listed.changed, offset};
}

void LogCursor::finish() const {
  note_if_torn();
  // The cursor moves to a new file only once that has a whole line.
  std::error_code absent;
  if (const auto bytes = std::filesystem::file_size(directory_ / log_, absent);
      !is_current() && !absent && bytes > 0)
    spdlog::warn("{}: skipping an unfinished last line", (directory_ / log_).string());
}

void LogCursor::note_if_torn() const {
  if (file_ && place_.offset < file_->size())
    spdlog::warn("{}: skipping an unfinished last line", path().string());
}

// A writer may go on in a renamed file for a while, so a file is finished only once a later one has a line.
std::string LogCursor::take(Index most_bytes) {
  for (;;) {
    if (std::string lines = read(most_bytes); !lines.empty() || is_current()) return lines;
    const std::vector<LogFile> files = written_generations(directory_, log_);
    if (std::string lines = read(most_bytes); !lines.empty()) return lines;
    const auto own = std::ranges::find(files, place_.file, &LogFile::id);
    if (file_ && own != files.end() && !own->current) {
      if (own + 1 == files.end()) return {};
      // Unless a compressed copy has taken its place, which may lack its last lines.
      if (!own->compressed || listed_.compressed) {
        move_to(*(own + 1), 0);
        continue;
      }
    }
    const std::optional<Located> found = locate(place_, files);
    if (!found) continue;
    if (found->file == files.size()) return {};
    move_to(files[found->file], found->offset);
  }
}

}  // namespace beamsift::io
