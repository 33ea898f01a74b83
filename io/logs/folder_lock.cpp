#include "io/logs/folder_lock.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

const std::filesystem::path& created(const std::filesystem::path& directory) {
  std::filesystem::create_directories(directory);
  return directory;
}

bool leads_to(const std::filesystem::path& path, const File& file) {
  struct stat named {};
  return stat(path.c_str(), &named) == 0 && named.st_ino == file.inode();
}

void take_lock(File& file, const std::filesystem::path& directory) {
  if (!file.try_lock()) throw UsageError(directory.string() + ": another beamsift is writing to this folder");
}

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
  // Another user who may write the logs need not own it.
  const bool writable = access(path.c_str(), W_OK) == 0 || errno != EACCES;
  auto file = std::make_unique<File>(path, O_CREAT | (writable ? O_RDWR : O_RDONLY));
  take_lock(*file, path_);
  file_ = std::move(file);
}

}  // namespace beamsift::io
