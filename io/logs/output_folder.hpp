#pragma once

#include <condition_variable>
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
// counting those that have been rotated out. Safe from any thread.
class OutputFolder {
 public:
  // Writes one observation. Its candidates reach the disk before its ending does. A failed write throws
  // std::system_error, and leaves no part of a line.
  class Entry {
   public:
    // Waits while another entry has the same observation.
    Entry(OutputFolder& folder, std::string observation);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() { leave(); }

    // Returns the lines that were not in the log before.
    std::string add_candidates(const std::vector<Json>& records);
    void end(const Json& record);
    // All that the log has of it.
    Index lines() const { return std::ssize(logged_ids_) + added_; }

   private:
    void leave();

    OutputFolder& folder_;
    std::string observation_;
    std::set<std::string> logged_ids_;  // by earlier runs
    Index added_ = 0;
  };

  // Creates what is missing, and removes a last line that a crash left unfinished. Throws UsageError
  // if the folder cannot be written or has another writer.
  explicit OutputFolder(const std::filesystem::path& directory);

  const std::filesystem::path& directory() const { return directory_; }
  // How the observation ended, or that share of it, unless it has not, or was only ever interrupted.
  std::optional<Status> ending_of(const std::string& observation, Shard shard = {}) const;
  void for_each_candidate(const std::string& observation,
                          const std::function<void(const Json&)>& visit) const;

  // Goes on in new files if the logs have been renamed. Throws std::system_error,
  // and keeps the old ones, if it cannot.
  void reopen();
  // Waits until the candidates are on disk.
  void sync();

 private:
  // An observation's status, and the spectra that it searched.
  using Result = std::pair<Status, Index>;

  // Returns whether the record says anything new.
  bool remember_ending(const Json& record);

  std::filesystem::path directory_;
  File lock_;
  mutable std::mutex mutex_;
  std::condition_variable entry_closed_;
  std::shared_ptr<File> candidates_;
  std::shared_ptr<File> observations_;
  std::map<std::string, Result> endings_;
  std::set<std::string> with_candidates_;
  std::set<std::string> entries_;
};

}  // namespace beamsift::io
