#pragma once

// Tells the daemon when a file in a watched folder is ready to be searched.

#include <array>
#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift::io {

// Finds the files of a folder and its subfolders that have stopped changing. One thread uses it.
//
// A poll costs the same however many old files there are. It checks the top folder, the files that are still
// changing, and the paths that the kernel has reported through inotify. It also checks a few of the other
// paths in turn, because inotify does not see what other machines write to a network file system.
class WatchedFolder {
 public:
  using Clock = std::chrono::steady_clock;

  // A file is finished once it has not changed for `settle_s`. The folder need not exist yet.
  WatchedFolder(const std::filesystem::path& directory, double settle_s);
  WatchedFolder(const WatchedFolder&) = delete;
  WatchedFolder& operator=(const WatchedFolder&) = delete;
  ~WatchedFolder();

  // All the files, finished or not, in order of name. Hidden and temporary files and beamsift's own output
  // are left out.
  std::vector<std::filesystem::path> list();

  // The files of list() that have become finished since the last poll, and that no process is known to have
  // open for writing. A file that changes afterwards is returned again.
  std::vector<std::filesystem::path> poll(Clock::time_point now);

  // The files that were still being written at the last poll, temporary ones included.
  std::vector<std::filesystem::path> unfinished() const { return {unfinished_.begin(), unfinished_.end()}; }
  // Why the last poll could not see into the folder; empty if it could.
  const std::optional<std::string>& fault() const { return fault_; }

 private:
  // A path's inode, size, and ctime in seconds and nanoseconds. The ctime also changes with the permissions,
  // so a file that is made readable is tried again.
  using Version = std::array<Index, 4>;
  struct Entry {
    Version version{};
    Clock::time_point since;  // when this version was first seen
    bool warned = false;
  };
  using Entries = std::map<std::string, Entry>;

  // Brings the entry of one file or folder up to date, and lists a folder that has changed.
  void look_at(const std::string& path, Clock::time_point now);
  // Adds the paths in a folder that have no entry yet.
  void look_into(const std::string& folder, Clock::time_point now);
  // Checks the few entries that follow the path `last`, and moves `last` on.
  void look_at_next(const Entries& entries, std::string& last, Clock::time_point now);
  std::set<std::string> take_notified_paths();
  bool is_finished(const std::string& file, Clock::time_point now);

  std::string directory_;
  std::chrono::duration<double> settle_;
  int inotify_;                                   // a descriptor, or -1 if the kernel gave none
  std::map<int, std::string> notifying_folders_;  // by inotify's watch number
  // The keys and the strings from here on are paths.
  Entries files_;
  Entries folders_;
  std::set<std::string> unfinished_;
  std::set<std::string> changed_folders_;  // to be listed once more
  std::string last_file_;                  // where look_at_next() goes on
  std::string last_folder_;
  std::optional<std::string> fault_;
};

}  // namespace beamsift::io
