#include "io/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

namespace beamsift::io {

File::File(const std::filesystem::path& path, int flags)
    : path_(path), descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
  require(descriptor_ >= 0);
}

File::~File() { close(descriptor_); }

void File::require(bool succeeded) const {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), path_.string());
}

Index File::size() const {
  struct stat status {};
  require(fstat(descriptor_, &status) == 0);
  return status.st_size;
}

bool File::read_at(Index offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(descriptor_, bytes.data(), bytes.size(), offset));
    if (count <= 0) return false;
    bytes = bytes.subspan(count);
    offset += count;
  }
  return true;
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    require(count >= 0);
    bytes.remove_prefix(count);
  }
}

void File::append_whole(std::string_view bytes) {
  const Index before = size();
  try {
    write(bytes);
  } catch (const std::system_error&) {
    truncate(before);
    throw;
  }
}

void File::truncate(Index size) { require(ftruncate(descriptor_, size) == 0); }

void File::sync() { require(fdatasync(descriptor_) == 0); }

bool File::try_lock() {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  require(errno == EWOULDBLOCK);
  return false;
}

}  // namespace beamsift::io
