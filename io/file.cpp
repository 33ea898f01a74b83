#include "io/file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <csignal>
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

struct stat File::status() const {
  struct stat found {};
  require(fstat(descriptor_, &found) == 0);
  return found;
}

Index File::size() const { return status().st_size; }

std::uint64_t File::inode() const { return status().st_ino; }

std::chrono::nanoseconds File::changed() const {
  const timespec time = status().st_mtim;
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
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

// Linux refuses a read lease on a file that has a writer. Network file systems also refuse leases for other
// reasons, so only the local ones are asked.
bool File::has_writer() const {
  constexpr long kZfsMagic = 0x2fc12fc1;
  constexpr std::array<long, 6> kLocal{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC,
                                       TMPFS_MAGIC,      OVERLAYFS_SUPER_MAGIC, kZfsMagic};
  struct statfs disk {};
  if (fstatfs(descriptor_, &disk) != 0 || std::ranges::count(kLocal, disk.f_type) == 0) return false;
  // A writer that opens the file during the lease raises a signal here. SIGURG is ignored by default.
  fcntl(descriptor_, F_SETSIG, SIGURG);
  if (fcntl(descriptor_, F_SETLEASE, F_RDLCK) != 0) return errno == EAGAIN;
  fcntl(descriptor_, F_SETLEASE, F_UNLCK);
  return false;
}

bool File::try_lock() {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  require(errno == EWOULDBLOCK);
  return false;
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::filesystem::create_directories(path.parent_path());
  const std::filesystem::path partial = path.string() + ".part";
  File(partial, O_WRONLY | O_CREAT | O_TRUNC).write(bytes);
  std::filesystem::rename(partial, path);
}

}  // namespace beamsift::io
