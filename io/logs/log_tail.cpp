#include "io/logs/log_tail.hpp"

#include <spdlog/spdlog.h>

#include "io/logs/log_files.hpp"

namespace beamsift::io {

LogTail::LogTail(std::filesystem::path directory) : directory_(std::move(directory)) {
  require_output_folder(directory_);
}

void LogTail::read_on(const Visit& visit) {
  constexpr Index kMostWarnings = 10;
  if (file_->size() < offset_) offset_ = number_ = 0;
  std::string block;
  for (Index wanted = kMebibyte, left = 0; (left = file_->size() - offset_) > 0;) {
    block.resize(std::min(wanted, left));
    if (!file_->read_at(offset_, std::as_writable_bytes(std::span(block)))) {
      if (file_->size() < offset_ + std::ssize(block)) return;
      throw std::system_error(errno, std::generic_category(), path_.string());
    }
    std::string_view rest = block;
    for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;
         rest.remove_prefix(end + 1)) {
      offset_ += static_cast<Index>(end + 1);
      ++number_;
      const std::string_view text = rest.substr(0, end);
      if (const LoggedLine* line = parser_.parse(text)) {
        visit(*line, text);
      } else if (++skipped_ <= kMostWarnings) {
        spdlog::warn("{}:{}: skipping a line that is not a log record{}", path_.string(), number_,
                     skipped_ == kMostWarnings ? ", and any more in silence" : "");
      }
    }
    if (rest.size() < block.size()) continue;
    if (wanted >= left) return;
    wanted *= 2;
  }
}

void LogTail::note_if_torn() const {
  if (file_ && offset_ < file_->size()) spdlog::warn("{}: skipping an unfinished last line", path_.string());
}

// The daemon writes to a renamed log until it is told, so a file is finished only once a later one has a
// line.
bool LogTail::open_next(const Visit& visit) {
  const std::vector<LogFile> files = written_generations(directory_, kCandidates);
  auto next = files.begin();
  if (file_) {
    const auto current = std::ranges::find(files, file_->inode(), &LogFile::inode);
    // If it has been removed or compressed, its time tells which came after it.
    next = current != files.end() ? current + 1 : std::ranges::find_if(files, [&](const LogFile& other) {
      return other.changed >= file_->changed();
    });
    read_on(visit);
  }
  if (next == files.end()) return false;
  std::unique_ptr<File> file = next->open();
  if (!file) return true;
  note_if_torn();
  path_ = next->path;
  file_ = std::move(file);
  offset_ = number_ = 0;
  return true;
}

void LogTail::poll(const Visit& visit) {
  while (open_next(visit)) {
  }
}

void LogTail::finish(const Visit& visit) {
  poll(visit);
  note_if_torn();
}

}  // namespace beamsift::io
