#pragma once

// Reads and writes files through POSIX descriptors, for code that needs positioned reads, locks or atomic
// replacement.

#include <sys/stat.h>

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

#include "pipeline/core/range.hpp"

namespace beamsift::io {

// Owns one open file descriptor. A failed call throws std::system_error with the path, unless it says
// otherwise. Several threads may call the const methods at once.
class File {
 public:
  // `flags` are those of open(2). Child processes do not inherit the descriptor.
  File(const std::filesystem::path& path, int flags);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  // In bytes.
  Index size() const;
  std::uint64_t inode() const;
  // When the file's content was last written, since 1970.
  std::chrono::nanoseconds changed() const;
  // Fills `bytes` from that byte offset. Returns false, and does not throw, if they could not all be read.
  [[nodiscard]] bool read_at(Index offset, std::span<std::byte> bytes) const;
  // Writes all of `bytes` at the descriptor's position.
  void write(std::string_view bytes);
  // Writes to a file that was opened with O_APPEND. If that fails, the file is cut back to its former size.
  void append_whole(std::string_view bytes);
  void truncate(Index size);
  // Returns once the data are on the disk.
  void sync();
  // Whether any process has the file open for writing. Linux tells that only on a local disk, and only to the
  // file's owner or to a process with CAP_LEASE. Elsewhere the answer is false.
  bool has_writer() const;
  // Takes an exclusive advisory lock, which lasts as long as this object. Returns false if it is held
  // elsewhere.
  [[nodiscard]] bool try_lock();

 private:
  struct stat status() const;
  void require(bool succeeded) const;

  std::filesystem::path path_;
  int descriptor_;
};

// Replaces the file, and makes its folder if that is missing. The bytes go to PATH.part, which is then
// renamed, so no reader sees half a file. Throws std::system_error.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace beamsift::io
