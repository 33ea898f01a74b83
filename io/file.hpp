#pragma once

#include <sys/stat.h>

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

#include "pipeline/core/range.hpp"

namespace beamsift::io {

// An open descriptor. Failures throw std::system_error with the path. Reads are safe from any thread.
class File {
 public:
  File(const std::filesystem::path& path, int flags);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  Index size() const;
  std::uint64_t inode() const;
  // When it was last written.
  std::chrono::nanoseconds changed() const;
  // False if the bytes could not all be read.
  [[nodiscard]] bool read_at(Index offset, std::span<std::byte> bytes) const;
  void write(std::string_view bytes);
  // For a file that is open to append. If it fails, the file is as it was.
  void append_whole(std::string_view bytes);
  void truncate(Index size);
  void sync();
  // Whether it is open for writing anywhere. That is known only on a local disk, to its owner or with
  // CAP_LEASE.
  bool has_writer() const;
  // False if another process holds the lock.
  [[nodiscard]] bool try_lock();

 private:
  struct stat status() const;
  void require(bool succeeded) const;

  std::filesystem::path path_;
  int descriptor_;
};

// Replaces the file, and makes its folder if that is missing. No reader sees a part of it.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace beamsift::io
