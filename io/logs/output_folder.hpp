#pragma once

// The writing side of an output folder. docs/logs.md lists what the folder holds.

#include <condition_variable>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "io/logs/background.hpp"
#include "io/logs/log_index.hpp"

namespace beamsift::io {

class FolderLock;

class LogWriter;

// The only writer of a folder's two append-only logs. It logs no candidate twice, counting those in rotated
// files. It keeps up with the logs' rotation, and makes the folder again if that is deleted. No call costs
// more for longer logs. Any thread may use it.
class OutputFolder {
 public:
  // Writes one observation, whose candidates reach the disk before its record does. A failed write throws
  // std::system_error, and leaves no part of a line. One thread at a time may use an entry, and the folder
  // must outlive it.
  class Entry {
   public:
    // Waits while another entry has the same observation.
    Entry(OutputFolder& folder, std::string observation);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    // Logs the candidates whose ids no earlier run has logged, and returns those.
    std::vector<LoggedCandidate> add_candidates(std::vector<LoggedCandidate> candidates);
    // Logs lines that the caller knows to be new. Each must end with a newline.
    void add_new_lines(std::string_view lines);
    // Logs the observation's record, unless this run added no candidate and ended as the logged one did. The
    // observation then no longer counts as running.
    void end(const Json& record);
    // Counts the observation's candidates in the log, from all runs.
    Index candidate_count() const { return folder_.index()->count_candidates(observation_); }

   private:
    OutputFolder& folder_;
    std::string observation_;
    std::optional<std::set<std::string>> logged_ids_;  // by earlier runs
    bool added_ = false;
  };

  // Creates what is missing, removes a last line that a crash left unfinished, and logs a record for each
  // observation that was still running then. Throws UsageError if the folder has another writer or can never
  // be written, and std::runtime_error for a fault that may pass, such as a full disk.
  explicit OutputFolder(std::filesystem::path directory);
  ~OutputFolder();

  const std::filesystem::path& directory() const { return directory_; }
  // Says why a record could not be written at present, or nothing. It never waits for the disk.
  std::optional<std::string> fault() const { return fault_.get(); }

  // Returns the status in the last record of that shard of the observation. Interrupted runs do not count, so
  // the result is nothing if no run has reached its end.
  std::optional<Status> final_status_of(const std::string& observation, Shard shard = {}) const;
  // Visits the observation's logged candidates in order.
  void for_each_candidate(const std::string& observation,
                          const std::function<void(const Candidate&)>& visit) const;
  // Returns, for each observation and shard, the last of its records that has that key (see same_data.hpp).
  std::vector<Json> last_records(const std::string& key) const;

  // The index's cache. Use it only for what costs nothing but time to lose.
  std::optional<std::string> recall(const std::string& key) const { return index()->recall(key); }
  void remember(const std::string& key, const std::string& value) { index()->remember(key, value); }
  // The index is replaced if the folder is deleted, so ask for it anew for each piece of work.
  std::shared_ptr<LogIndex> index() const;

  // Notes that an observation has begun, with its record as it stands. If the process dies before
  // Entry::end(), the next writer logs that record as partial and interrupted. A record with no plan does not
  // replace an earlier note. A full disk throws nothing: the note is written once there is room.
  void note_running(const Json& record);
  // Removes the note, as for an observation that goes on under another id.
  void drop_running(const std::string& observation);

  // Moves on to new files at once if the logs have been rotated. If it cannot, it throws std::system_error
  // and keeps the old files.
  void reopen();
  // Waits until the candidates are on disk.
  void sync();

 private:
  struct Running {
    Json record;
    bool on_disk = false;
  };

  // The caller of these four must hold `mutex_`.
  void open();
  void open_again_if_deleted();
  void follow_rotation();
  void write_note(const std::string& observation, Running& running);

  void require_room() const;
  void log_record(const Json& record);
  // Logs a record for each note that an earlier process left.
  void end_abandoned();
  // The loop of `watcher_`, which follows rotation, saves the index and keeps `fault_` up to date.
  void watch(const std::stop_token& stop);
  // The loop of `maxima_keeper_`.
  void keep_maxima(const std::stop_token& stop) const;

  std::optional<Json> last_record(const std::string& observation, Shard shard) const;

  std::filesystem::path directory_;
  mutable std::mutex mutex_;
  std::unique_ptr<FolderLock> lock_;
  std::unique_ptr<LogWriter> candidates_;
  std::unique_ptr<LogWriter> observations_;
  std::map<std::string, Running> running_;
  std::condition_variable entry_closed_;
  std::set<std::string> entries_;  // the ids of the observations that have an Entry

  mutable std::mutex brief_mutex_;  // guards `index_`, and is never held while waiting for the disk
  std::shared_ptr<LogIndex> index_;
  Fault fault_;

  std::jthread watcher_;
  std::jthread maxima_keeper_;  // it has a thread of its own, since a long log may take it seconds
};

}  // namespace beamsift::io
