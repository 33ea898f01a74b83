#pragma once

#include <mutex>

#include "io/logs/index_store.hpp"
#include "io/logs/records.hpp"

namespace beamsift::io {

// Finds an observation's records and candidates at a cost that does not depend on the logs' length.
//
// Every answer is of the logs as they are now: the index first reads whatever it has not seen. So it may be
// missing, or behind after a crash. Records outlast the removal of a rotated log, so that nothing is searched
// or alerted again for that. Safe from any thread.
class LogIndex {
 public:
  // Orders the lines of one log: the number of a file, and an offset in it.
  using Position = std::pair<Index, Index>;

  // Only the folder's one writer is the `owner`. Any other index writes nothing there.
  LogIndex(std::filesystem::path directory, bool owner);
  // One that the process's readers share.
  static std::shared_ptr<LogIndex> for_reading(const std::filesystem::path& directory);

  // Oldest first.
  std::vector<Json> records_of(const std::string& observation);
  // Those that have a record with that key (see same_data.hpp), each with the MJD at which it starts.
  std::map<std::string, double> observations_with(const std::string& key);

  // Visits its candidates from `from` on, in order, and returns where to go on from later.
  Position for_each_candidate(const std::string& observation, Position from,
                              const std::function<void(const Candidate&, Position)>& visit);
  // The text of the candidate with that id. Later ones are found sooner.
  std::optional<std::string> find_candidate(const std::string& observation, const std::string& id);
  Index count_candidates(const std::string& observation);
  // In a merged folder: whether a node's candidate is among some event's members.
  bool has_member(std::string_view id);

  // A cache, which is lost with the index. No value removes the key.
  std::optional<std::string> recall(const std::string& key);
  void remember(const std::string& key, const std::optional<std::string>& value);

  // Reads what is new in both logs, and saves it.
  void save();

 private:
  // Bytes of the candidates' log that hold some of one observation's lines, and perhaps others'.
  struct Stretch {
    Index file;
    std::uint64_t file_id;
    Range bytes;
    Index lines;
  };

  // Runs `work` once that log has been read to its end, and again after a fault of the store.
  void when_current(std::string_view log, const std::function<void()>& work);
  void catch_up(std::string_view log);
  // False if the file has been rotated meanwhile.
  bool read_file(std::string_view log, const LogFile& listed);
  void add_records(const LogFile& listed, IndexedFile& file, std::string_view lines);
  void add_candidates(const IndexedFile& file, std::string_view lines);
  std::vector<Stretch> stretches_of(const std::string& observation, Position from);
  // Empty if its file has been removed. `listed` spares the next call the search for the file.
  std::string read_stretch(const Stretch& stretch, std::vector<LogFile>& listed) const;

  std::filesystem::path directory_;
  bool owner_;
  std::mutex mutex_;
  IndexStore store_;
  // By log, once it has been read: the id of its current file then, or 0.
  std::map<std::string_view, std::uint64_t> current_;
};

}  // namespace beamsift::io
