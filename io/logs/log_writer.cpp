#include "io/logs/log_writer.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <thread>

namespace beamsift::io {
namespace {

// Some 15,000 candidates. A copy is at most a few seconds behind when its log is emptied.
constexpr Index kMostLatestBytes = 8 * kMebibyte;
// logrotate's `create` follows its rename at once, and moves aside any file that it finds there.
constexpr std::chrono::milliseconds kCreateGrace(50);

}  // namespace

LogWriter::LogWriter(std::filesystem::path directory, std::string_view log)
    : directory_(std::move(directory)), log_(log) {
  open();
}

void LogWriter::open() {
  auto file = std::make_shared<File>(directory_ / log_, O_RDWR | O_CREAT | O_APPEND);
  const Index whole = line_start_before(*file, file->size());
  if (whole < file->size()) {
    spdlog::warn("{}: removing an unfinished last line", (directory_ / log_).string());
    file->truncate(whole);
  }
  const std::optional<LogFile> current = current_generation(directory_, log_);
  first_line_ = current ? current->first_line : 0;
  file_ = std::move(file);
  size_ = whole;
  latest_.clear();
  latest_bytes_ = 0;
}

bool LogWriter::has_its_name() const {
  struct stat named {};
  return stat((directory_ / log_).c_str(), &named) == 0 && named.st_ino == file_->inode();
}

std::string LogWriter::lacking_in_copy() const {
  if (latest_.empty()) return {};
  for (;;) {
    const std::vector<LogFile> files = written_generations(directory_, log_);
    const auto copy = std::find_if(files.rbegin(), files.rend(), [&](const LogFile& listed) {
      return !listed.current && listed.first_line == first_line_;
    });
    // With no copy, the log was emptied on purpose.
    if (copy == files.rend()) return {};
    const std::shared_ptr<const File> file = copy->open();
    if (!file) continue;
    const Index lacking = size_ - line_start_before(*file, file->size());
    if (lacking <= 0) return {};
    if (lacking > latest_bytes_)
      spdlog::error("{}: this copy lacks {} bytes of lines, which are lost", copy->path.string(),
                    lacking - latest_bytes_);
    std::string lines;
    for (const std::string& batch : latest_) lines += batch;
    return lines.substr(std::max<Index>(latest_bytes_ - lacking, 0));
  }
}

void LogWriter::follow_rotation() {
  if (const bool named = has_its_name(); !named || file_->size() < size_) {
    if (std::error_code unknown; !std::filesystem::exists(directory_ / log_, unknown))
      std::this_thread::sleep_for(kCreateGrace);
    if (!named) file_->sync();
    const std::string lacking = lacking_in_copy();
    open();
    owed_ += lacking;
  }
  if (owed_.empty()) return;
  const std::string owed = std::exchange(owed_, {});
  try {
    write(owed);
  } catch (const std::system_error&) {
    owed_.insert(0, owed);
    throw;
  }
}

void LogWriter::write(std::string_view lines) {
  file_->append_whole(lines);
  // Emptied in the instant before: the file then holds just these lines.
  if (size_ > 0 && file_->size() == std::ssize(lines)) {
    owed_ += lacking_in_copy();
    open();
    size_ = 0;
  }
  if (size_ == 0) first_line_ = line_digest(lines.substr(0, lines.find('\n') + 1));
  size_ += std::ssize(lines);
  latest_bytes_ += std::ssize(latest_.emplace_back(lines));
  while (latest_bytes_ - std::ssize(latest_.front()) > kMostLatestBytes) {
    latest_bytes_ -= std::ssize(latest_.front());
    latest_.pop_front();
  }
}

void LogWriter::append(std::string_view lines) {
  follow_rotation();
  write(lines);
}

}  // namespace beamsift::io
