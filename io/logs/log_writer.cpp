#include "io/logs/log_writer.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

const std::filesystem::path& created(const std::filesystem::path& directory) {
  std::filesystem::create_directories(directory);
  return directory;
}

void take_lock(File& file, const std::filesystem::path& directory) {
  if (!file.try_lock()) throw UsageError(directory.string() + ": another beamsift is writing to this folder");
}

// How much is kept to be written again: some 15,000 candidates. That is enough if a copy is at most a few
// seconds behind when its log is emptied. The value is a judgement.
constexpr Index kMostLatestBytes = 8 * kMebibyte;
// logrotate's `create` follows its rename at once, and moves aside any file that it finds there. So the
// writer waits this long before it makes the file itself. The value is a judgement.
constexpr std::chrono::milliseconds kCreateGrace(50);

}  // namespace

FolderLock::FolderLock(const std::filesystem::path& directory)
    : path_(created(directory)), directory_(directory, O_RDONLY | O_DIRECTORY) {
  take_lock(directory_, path_);
  renew();
}

bool FolderLock::in_place() const { return leads_to(path_, directory_); }

void FolderLock::renew() {
  const std::filesystem::path path = path_ / ".lock";
  if (file_ && leads_to(path, *file_)) return;
  // The file may belong to another user. Anyone who may write the logs may still lock it.
  const bool writable = access(path.c_str(), W_OK) == 0 || errno != EACCES;
  auto file = std::make_unique<File>(path, O_CREAT | (writable ? O_RDWR : O_RDONLY));
  take_lock(*file, path_);
  file_ = std::move(file);
}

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
  if (const bool named = leads_to(directory_ / log_, *file_); !named || file_->size() < size_) {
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
  // If the file holds only these lines, it was emptied in the instant before the write.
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
