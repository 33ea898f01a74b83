#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "io/file.hpp"
#include "io/logs/records.hpp"

namespace beamsift::io {

// The two append-only logs of one directory. It is their only writer, and writes no line twice,
// counting those that have been rotated out.
class OutputFolder {
 public:
  // Creates what is missing, and removes a last line that a crash left unfinished. Throws UsageError
  // if the folder cannot be written or has another writer.
  explicit OutputFolder(const std::filesystem::path& directory);

  // How the observation ended, unless it has not, or was only ever interrupted.
  std::optional<Status> ending_of(const std::string& observation) const;
  void for_each_candidate(const std::string& observation,
                          const std::function<void(const Json&)>& visit) const;

  // One observation is written at a time. Its candidates reach the disk before its ending does.
  void begin(const std::string& observation);
  void add_candidates(const std::vector<Json>& records);
  void end(const Json& record);

  // Goes on in new files if the logs have been renamed. Safe from any thread. Throws std::system_error,
  // and keeps the old ones, if it cannot.
  void reopen();

 private:
  void remember_ending(const Json& record);

  std::filesystem::path directory_;
  File lock_;
  std::mutex mutex_;  // for the two files
  std::unique_ptr<File> candidates_;
  std::unique_ptr<File> observations_;
  std::map<std::string, Status> endings_;
  std::set<std::string> with_candidates_;
  std::set<std::string> logged_ids_;  // by earlier runs of the current observation
};

}  // namespace beamsift::io
