#pragma once

// What the one writer of an output folder needs: the lock that keeps others out, and a way to append to a
// log.

#include <deque>

#include "io/file.hpp"
#include "io/logs/log_files.hpp"

namespace beamsift::io {

// Holds the sole right to write an output folder, for as long as the object lasts.
//
// It locks the file .lock, because NFS passes on to its server only the locks of regular files that are open
// for writing. It also locks the directory, which holds on this machine even if that file is deleted.
class FolderLock {
 public:
  // Creates the directory if it is missing. Throws UsageError if another process has the right, and
  // std::system_error for other faults.
  explicit FolderLock(const std::filesystem::path& directory);

  // Whether the path still leads to the directory that is locked, which may have been deleted or moved.
  bool in_place() const;
  // Makes and locks .lock anew if it has been deleted. Throws as the constructor does.
  void renew();

 private:
  std::filesystem::path path_;
  File directory_;
  std::unique_ptr<File> file_;
};

// Appends whole lines to one log, and keeps up with the log's rotation without being told. Failures throw
// std::system_error. One thread at a time may use it.
//
// Rotation that copies a file and then empties it drops whatever is written in between. So the writer keeps
// its latest lines in memory, and writes those that the copy lacks again, at the start of the emptied file.
class LogWriter {
 public:
  // Creates the log if it is missing, and removes a last line that a crash left unfinished.
  LogWriter(std::filesystem::path directory, std::string_view log);

  // Each line must end with a newline. If the call fails, the log has no part of them.
  void append(std::string_view lines);
  // Goes on in a new file if the log has been renamed, emptied or removed.
  void follow_rotation();
  // Returns the open file, so that the caller can sync it while other threads append.
  std::shared_ptr<File> file() const { return file_; }

 private:
  void open();
  void write(std::string_view lines);

  // Returns the lines that were written to the file but are not in its rotated copy.
  std::string lacking_in_copy() const;

  std::filesystem::path directory_;
  std::string_view log_;
  std::shared_ptr<File> file_;
  std::uint64_t first_line_ = 0;    // the digest of the file's first line
  Index size_ = 0;                  // of the file, as this writer left it
  std::deque<std::string> latest_;  // the last batches of lines, which end at size_
  Index latest_bytes_ = 0;
  std::string owed_;  // lines to be written again
};

}  // namespace beamsift::io
