#pragma once

// The index of an output folder's logs. docs/candidates.md describes it for users.

#include <mutex>

#include "io/logs/index_store.hpp"
#include "io/logs/records.hpp"

namespace beamsift::io {

// Finds an observation's records and candidates at a cost that does not depend on the logs' length.
//
// Every answer describes the logs as they are at the call, because the index first reads whatever it has not
// seen. So its file may be missing, or behind after a crash. The index keeps the records of a rotated log
// that has been removed, so that the removal causes no second search or alert. Any thread may use it.
class LogIndex {
 public:
  // Orders the lines of one log. It is an IndexedFile::number, and a byte offset in that file.
  using Position = std::pair<Index, Index>;

  // Only the folder's one writer is the `owner`. Any other index writes nothing in the folder.
  LogIndex(std::filesystem::path directory, bool owner);
  // Returns an index that the readers in this process share.
  static std::shared_ptr<LogIndex> for_reading(const std::filesystem::path& directory);

  // Returns all the observation's records, oldest first.
  std::vector<Json> records_of(const std::string& observation);
  // Returns the ids of the observations that have a record with that key (see same_data.hpp), each with the
  // MJD at which it starts.
  std::map<std::string, double> observations_with(const std::string& key);

  // Visits the observation's candidates from `from` on, in the log's order, and skips damaged ones. Returns
  // the `from` with which a later call will visit only newer candidates.
  Position for_each_candidate(const std::string& observation, Position from,
                              const std::function<void(const Candidate&, Position)>& visit);
  // Returns the log's line for the candidate with that id. The search starts with the newest candidates.
  std::optional<std::string> find_candidate(const std::string& observation, const std::string& id);
  Index count_candidates(const std::string& observation);
  // For a merged folder: whether a node's candidate with that id is a member of some logged event.
  bool has_member(std::string_view id);

  // A cache of texts, which is lost with the index. To remember no value removes the key.
  std::optional<std::string> recall(const std::string& key);
  void remember(const std::string& key, const std::optional<std::string>& value);

  // Reads what is new in both logs, and saves it for other processes.
  void save();

 private:
  // A range of one file of the candidates' log. It holds `lines` of one observation's candidates, perhaps
  // among those of other observations.
  struct Stretch {
    Index file;
    std::uint64_t file_id;
    Range bytes;
    Index lines;
  };

  // Runs `work` under the lock, once `log` has been read to its end. An empty `log` reads neither. After a
  // fault of the store, `work` is run again.
  void when_current(std::string_view log, const std::function<void()>& work);
  void catch_up(std::string_view log);
  // Indexes what is new in the file. Returns false if the file has been rotated meanwhile.
  bool read_file(std::string_view log, const LogFile& listed);
  void add_records(const LogFile& listed, IndexedFile& file, std::string_view lines);
  void add_candidates(const IndexedFile& file, std::string_view lines);
  std::vector<Stretch> stretches_of(const std::string& observation, Position from);
  // Returns nothing if the stretch's file has been removed. The caller keeps `listed` between calls, which
  // spares the next call a listing of the folder.
  std::string read_stretch(const Stretch& stretch, std::vector<LogFile>& listed) const;

  std::filesystem::path directory_;
  bool owner_;
  std::mutex mutex_;
  IndexStore store_;
  // For each log that has been read: the id that its current file had then, or 0 if it had none.
  std::map<std::string_view, std::uint64_t> current_;
};

}  // namespace beamsift::io
