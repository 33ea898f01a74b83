#include "io/logs/log_cursor.hpp"

#include <spdlog/spdlog.h>

#include "io/logs/log_files.hpp"

namespace beamsift::io {

LogCursor::LogCursor(std::filesystem::path directory, std::string_view log, std::optional<LogPlace> start)
    : directory_(std::move(directory)), log_(log) {
  while (start && !file_) {
    const std::vector<LogFile> files = written_generations(directory_, log_);
    const auto found = std::ranges::find(files, start->inode, &LogFile::inode);
    if (found == files.end()) return;
    path_ = found->path;
    file_ = found->open();
    offset_ = start->offset;
  }
}

std::string LogCursor::read(Index most_bytes) {
  if (!file_) return {};
  if (file_->size() < offset_) offset_ = 0;
  std::string block;
  for (Index left = 0; (left = file_->size() - offset_) > std::ssize(block); most_bytes *= 2) {
    block.resize(std::min(most_bytes, left));
    if (!file_->read_at(offset_, std::as_writable_bytes(std::span(block)))) {
      if (file_->size() < offset_ + std::ssize(block)) return {};
      throw std::system_error(errno, std::generic_category(), path_.string());
    }
    if (const std::size_t end = block.rfind('\n'); end != std::string::npos) {
      block.resize(end + 1);
      offset_ += std::ssize(block);
      return block;
    }
  }
  return {};
}

void LogCursor::note_if_torn() const {
  if (file_ && offset_ < file_->size()) spdlog::warn("{}: skipping an unfinished last line", path_.string());
}

// The daemon writes to a renamed log until it is told, so a file is finished only once a later one has a
// line.
std::string LogCursor::take(Index most_bytes) {
  for (;;) {
    if (std::string lines = read(most_bytes); !lines.empty()) return lines;
    const std::vector<LogFile> files = written_generations(directory_, log_);
    auto next = files.begin();
    if (file_) {
      const auto current = std::ranges::find(files, file_->inode(), &LogFile::inode);
      // If it has been removed or compressed, its time tells which came after it.
      const auto later = [&](const LogFile& other) { return other.changed >= file_->changed(); };
      next = current != files.end() ? current + 1 : std::ranges::find_if(files, later);
    }
    if (next == files.end()) return {};
    if (std::string lines = read(most_bytes); !lines.empty()) return lines;
    std::unique_ptr<File> file = next->open();
    if (!file) continue;
    note_if_torn();
    path_ = next->path;
    file_ = std::move(file);
    offset_ = 0;
  }
}

}  // namespace beamsift::io
