#pragma once

#include "io/file.hpp"

namespace beamsift::io {

// The right to write an output folder, for as long as this lasts.
//
// It locks the file .lock, because NFS passes on to its server only the locks of regular files that are open
// for writing. It also locks the directory, which holds on this machine even if that file is deleted.
class FolderLock {
 public:
  // Creates the directory if it is missing. Throws UsageError if another process has the right, and
  // std::system_error for other faults.
  explicit FolderLock(const std::filesystem::path& directory);

  // Whether the path still leads to the directory that is locked.
  bool in_place() const;
  // Locks the file anew if it has been deleted. Throws as the constructor does.
  void renew();

 private:
  std::filesystem::path path_;
  File directory_;
  std::unique_ptr<File> file_;
};

}  // namespace beamsift::io
