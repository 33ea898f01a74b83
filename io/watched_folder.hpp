#pragma once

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

// Finds the files of a folder and its subfolders that have stopped changing. A poll costs the same however
// many old files there are. It looks at the top folder, at what is still changing, at what the kernel has
// given event of, and at a few of the rest in turn, because notices do not cross network file systems.
class WatchedFolder {
 public:
  using Clock = std::chrono::steady_clock;

  WatchedFolder(std::filesystem::path directory, double settle_s);
  WatchedFolder(const WatchedFolder&) = delete;
  WatchedFolder& operator=(const WatchedFolder&) = delete;
  ~WatchedFolder();

  // The files in order of name, less hidden and temporary ones and the program's own output.
  std::vector<std::filesystem::path> list();

  // Each of those that has been the same for the settling time and is not known to have a writer, once. A
  // file that changes comes again.
  std::vector<std::filesystem::path> poll(Clock::time_point now);

  // The files that were still being written at the last poll, temporary ones included.
  std::vector<std::filesystem::path> unfinished() const { return {unfinished_.begin(), unfinished_.end()}; }
  // Why the last poll could not see into the folder.
  const std::optional<std::string>& fault() const { return fault_; }

 private:
  // The inode, the size and the time of the last change of any kind, so a file made readable is tried again.
  using Version = std::array<Index, 4>;
  struct Entry {
    Version version{};
    Clock::time_point since;
    bool warned = false;
  };
  using Entries = std::map<std::string, Entry>;

  void look_at(const std::string& path, Clock::time_point now);
  void look_into(const std::string& folder, Clock::time_point now);
  void look_at_next(const Entries& entries, std::string& last, Clock::time_point now);
  std::set<std::string> take_notified_paths();
  bool is_finished(const std::string& file, Clock::time_point now);

  std::string directory_;
  std::chrono::duration<double> settle_;
  int inotify_;
  std::map<int, std::string> notifying_folders_;
  // All by their paths.
  Entries files_;
  Entries folders_;
  std::set<std::string> unfinished_;
  std::set<std::string> changed_folders_;
  std::string last_file_;
  std::string last_folder_;
  std::optional<std::string> fault_;
};

}  // namespace beamsift::io
