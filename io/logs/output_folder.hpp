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
#include <thread>
#include <vector>

#include "io/logs/background.hpp"
#include "io/logs/log_index.hpp"

namespace beamsift::io {

class FolderLock;

class LogWriter;

// The two append-only logs of one directory. It is their only writer, and writes no line twice, counting
// those that have been rotated out. It keeps up with their rotation, and makes the directory again if that is
// deleted. No call costs more for longer logs. Safe from any thread.
class OutputFolder {
 public:
  // Writes one observation. Its candidates reach the disk before its record does. A failed write throws
  // std::system_error, and leaves no part of a line.
  class Entry {
   public:
    // Waits while another entry has the same observation.
    Entry(OutputFolder& folder, std::string observation);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    // Logs those whose ids the log does not have yet, and returns them.
    std::vector<LoggedCandidate> add_candidates(std::vector<LoggedCandidate> candidates);
    // For a caller who knows that the log does not have them. Each ends with a newline.
    void add_new_lines(std::string_view lines);
    // Logs its record, unless that and its candidates are as the log has them. It is no longer running.
    void end(const Json& record);
    // All that the log has of it.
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
  // Why a record could not be written now. It waits for no disk.
  std::optional<std::string> fault() const { return fault_.get(); }

  // How the observation ended, or that share of it, unless it has not, or was only ever interrupted.
  std::optional<Status> ending_of(const std::string& observation, Shard shard = {}) const;
  void for_each_candidate(const std::string& observation,
                          const std::function<void(const Candidate&)>& visit) const;
  // For each observation and shard, the last of its records that has that key (see same_data.hpp).
  std::vector<Json> last_records(const std::string& key) const;

  // A cache. To lose it costs only time.
  std::optional<std::string> recall(const std::string& key) const { return index()->recall(key); }
  void remember(const std::string& key, const std::string& value) { index()->remember(key, value); }
  std::shared_ptr<LogIndex> index() const;

  // Notes that an observation has begun, with its record as it stands. If the process dies before
  // Entry::end(), the next writer logs that record as partial and interrupted. One with no plan does not
  // replace one that has. It never throws for a full disk: the note is then written once there is room.
  void note_running(const Json& record);
  // For one that goes on under another id.
  void drop_running(const std::string& observation);

  // Goes on in new files at once if the logs have been renamed. Throws std::system_error, and keeps the old
  // ones, if it cannot.
  void reopen();
  // Waits until the candidates are on disk.
  void sync();

 private:
  struct Running {
    Json record;
    bool on_disk = false;
  };

  // These four need `mutex_`.
  void open();
  void open_again_if_deleted();
  void follow_rotation();
  void write_note(const std::string& observation, Running& running);

  void require_room() const;
  void log_record(const Json& record);
  void end_abandoned();
  void watch(const std::stop_token& stop);

  std::optional<Json> last_record(const std::string& observation, Shard shard) const;

  std::filesystem::path directory_;
  mutable std::mutex mutex_;
  std::unique_ptr<FolderLock> lock_;
  std::unique_ptr<LogWriter> candidates_;
  std::unique_ptr<LogWriter> observations_;
  std::map<std::string, Running> running_;
  std::condition_variable entry_closed_;
  std::set<std::string> entries_;

  mutable std::mutex brief_mutex_;  // for these two; it is never held while waiting for the disk
  std::shared_ptr<LogIndex> index_;
  Fault fault_;

  std::jthread watcher_;
};

}  // namespace beamsift::io
