#include "io/logs/log_index.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "io/logs/field_records.hpp"
#include "io/logs/same_data.hpp"

namespace beamsift::io {

// How much of a log is read at a time, and so the length of the longest stretch.
constexpr Index kIndexBlockBytes = kMebibyte;
// While a long log is first indexed, the index is saved this often, so that a crash does not undo it all.
constexpr Index kBlocksPerSave = 256;

LogIndex::LogIndex(std::filesystem::path directory, bool owner)
    : directory_(std::move(directory)), owner_(owner), store_(directory_, owner) {}

std::shared_ptr<LogIndex> LogIndex::for_reading(const std::filesystem::path& directory) {
  static std::mutex mutex;
  static std::shared_ptr<LogIndex> last;
  const std::lock_guard lock(mutex);
  if (!last || last->directory_ != directory) last = std::make_shared<LogIndex>(directory, false);
  return last;
}

void LogIndex::when_current(std::string_view log, const std::function<void()>& work) {
  const std::lock_guard lock(mutex_);
  for (int tries = 0;; ++tries) {
    try {
      if (store_.refresh()) current_.clear();
      if (!log.empty()) catch_up(log);
      return work();
    } catch (const DatabaseError& error) {
      store_.recover(error, tries);
    }
  }
}

void LogIndex::catch_up(std::string_view log) {
  const auto before = current_.find(log);
  const bool watched = before != current_.end();
  if (const std::optional<LogFile> current = current_generation(directory_, log);
      current && watched && current->id == before->second && read_file(log, *current))
    return;

  std::vector<LogFile> listed;
  do {
    listed = written_generations(directory_, log);
  } while (!std::ranges::all_of(listed, [&](const LogFile& file) { return read_file(log, file); }));
  for (auto& [number, file] : store_.files) {
    if (file.log != log || file.rotated || file.bytes == 0 ||
        std::ranges::count(listed, file.id, &LogFile::id) > 0)
      continue;
    // This current file has gone. If the writer saw it go, that was rotation, and its records stay. If it
    // went between two runs, the user deleted it in order to search again.
    file.rotated = watched && owner_;
    file.rotated ? store_.note_progress(file) : store_.forget(file);
  }
  current_[log] = !listed.empty() && listed.back().current ? listed.back().id : 0;
}

bool LogIndex::read_file(std::string_view log, const LogFile& listed) {
  IndexedFile& file = store_.file(log, listed.id);
  if (file.rotated && listed.compressed) return true;
  const std::shared_ptr<const File> opened = listed.open();
  if (!opened) return false;
  const bool goes_on = digest_before(*opened, file.bytes) == file.last_line;
  if (!listed.is(*opened)) return false;
  if (!goes_on) store_.forget(file);
  if (owner_ && opened->size() - file.bytes > kBlocksPerSave * kIndexBlockBytes / 2)
    spdlog::info("{}: indexing it, which is done once", listed.path.string());

  std::string lines;
  for (Index block = 1; !(lines = lines_at(*opened, file.bytes, kIndexBlockBytes)).empty(); ++block) {
    if (!listed.is(*opened)) return false;
    log == kCandidates ? add_candidates(file, lines) : add_records(listed, file, lines);
    file.bytes += std::ssize(lines);
    file.last_line = digest_of_last(lines);
    store_.note_progress(file);
    if (block % kBlocksPerSave == 0) store_.save();
  }
  if (file.rotated == listed.current) {
    file.rotated = !listed.current;
    store_.note_progress(file);
  }
  return true;
}

void LogIndex::add_records(const LogFile& listed, IndexedFile& file, std::string_view lines) {
  for_each_line(lines, [&](std::string_view text) {
    const Index offset = file.bytes + (text.data() - lines.data());
    ++file.lines;
    try {
      const Json record = Json::parse(text);
      const std::string observation = record.at("observation");
      // These calls throw for a damaged record, which keeps it out of the index and from later readers.
      status_of(record), shard_of(record), record.value("interrupted", false);
      const std::vector<std::string> keys = keys_of(record);
      store_.change("INSERT INTO records VALUES(?, ?, ?, ?)", {file.number, offset, observation, text});
      for (const std::string& key : keys) {
        store_.change("REPLACE INTO keys VALUES(?, ?, ?, ?, ?)",
                      {key, observation, file.number, offset, start_mjd_of(record)});
      }
    } catch (const Json::exception&) {
      if (owner_)
        spdlog::warn("{}:{}: skipping a line that is not a log record", listed.path.string(), file.lines);
    }
  });
}

void LogIndex::add_candidates(const IndexedFile& file, std::string_view lines) {
  std::map<std::string_view, Stretch> stretches;
  for_each_line(lines, [&](std::string_view text) {
    const Index offset = file.bytes + (text.data() - lines.data());
    const Index end = offset + std::ssize(text) + 1;
    Stretch& stretch = stretches[take_text(text, R"("observation":")")];
    if (stretch.lines++ == 0) stretch.bytes.begin = offset;
    stretch.bytes.end = end;
    // Only a merged candidate's line ends with a list of objects, which are its members.
    if (!text.ends_with("}]}") || take_text(text, R"("members":[{")").empty()) return;
    for (std::string_view id; !(id = take_text(text, R"("id":")")).empty();)
      store_.change("REPLACE INTO members VALUES(?, ?, ?)", {id, file.number, offset});
  });
  for (const auto& [observation, stretch] : stretches) {
    store_.change("REPLACE INTO stretches VALUES(?, ?, ?, ?, ?)",
                  {observation, file.number, stretch.bytes.begin, stretch.bytes.end, stretch.lines});
  }
}

void LogIndex::save() {
  when_current(kObservations, [&] {
    catch_up(kCandidates);
    store_.save();
  });
}

std::vector<Json> LogIndex::records_of(const std::string& observation) {
  std::vector<Json> records;
  when_current(kObservations, [&] {
    records.clear();
    store_.select("SELECT file, offset, text FROM records WHERE observation = ? ORDER BY rowid",
                  {observation}, [&](const Database::Row& row) {
                    records.push_back(Json::parse(row.text(2), nullptr, false));
                    if (!records.back().is_object())
                      throw DatabaseError("a record in it is damaged", DatabaseError::Cause::damaged);
                  });
  });
  return records;
}

std::map<std::string, double> LogIndex::observations_with(const std::string& key) {
  std::map<std::string, double> found;
  when_current(kObservations, [&] {
    store_.select("SELECT file, offset, observation, start_mjd FROM keys WHERE key = ?", {key},
                  [&](const Database::Row& row) { found[std::string(row.text(2))] = row.number(3); });
  });
  return found;
}

std::vector<LogIndex::Stretch> LogIndex::stretches_of(const std::string& observation, Position from) {
  std::vector<Stretch> found;
  when_current(kCandidates, [&] {
    found.clear();
    // The stretch that holds `from` starts less than a block before it, or else is one line.
    store_.select(
        "SELECT file, offset, until, lines FROM stretches WHERE observation = ? AND (file, offset) >= (?, ?)",
        {observation, from.first, from.second - kIndexBlockBytes}, [&](const Database::Row& row) {
          const Index file = row.integer(0);
          if (Position(file, row.integer(2)) > from)
            found.push_back(
                {file, store_.files.at(file).id, {row.integer(1), row.integer(2)}, row.integer(3)});
        });
  });
  std::ranges::sort(found, {}, [](const Stretch& one) { return Position(one.file, one.bytes.begin); });
  return found;
}

std::string LogIndex::read_stretch(const Stretch& stretch, std::vector<LogFile>& listed) const {
  const auto own = [&] { return std::ranges::find(listed, stretch.file_id, &LogFile::id); };
  for (bool fresh = false;; fresh = true) {
    if (own() != listed.end()) {
      if (const std::shared_ptr<const File> file = own()->open()) {
        std::string lines = lines_at(*file, stretch.bytes.begin, stretch.bytes.size());
        if (own()->is(*file)) return lines;
      }
    } else if (fresh) {
      return {};
    }
    const std::optional<LogFile> current = current_generation(directory_, kCandidates);
    listed = current && current->id == stretch.file_id ? std::vector{*current}
                                                       : written_generations(directory_, kCandidates);
  }
}

LogIndex::Position LogIndex::for_each_candidate(
    const std::string& observation, Position from,
    const std::function<void(const Candidate&, Position)>& visit) {
  CandidateParser parser;
  std::vector<LogFile> listed;
  for (const Stretch& stretch : stretches_of(observation, from)) {
    const std::string lines = read_stretch(stretch, listed);
    for_each_line(lines, [&](std::string_view text) {
      const Position position(stretch.file, stretch.bytes.begin + (text.data() - lines.data()));
      if (position < from || observation_of(text) != observation) return;
      if (const Candidate* candidate = parser.parse(text)) visit(*candidate, position);
    });
    from = {stretch.file, stretch.bytes.end};
  }
  return from;
}

std::optional<std::string> LogIndex::find_candidate(const std::string& observation, const std::string& id) {
  std::vector<LogFile> listed;
  std::optional<std::string> found;
  const std::vector<Stretch> stretches = stretches_of(observation, {});
  for (auto stretch = stretches.rbegin(); stretch != stretches.rend() && !found; ++stretch) {
    for_each_line(read_stretch(*stretch, listed), [&](std::string_view text) {
      if (std::string_view rest = text; take_text(rest, R"("id":")") == id) found = text;
    });
  }
  return found;
}

Index LogIndex::count_candidates(const std::string& observation) {
  Index count = 0;
  for (const Stretch& stretch : stretches_of(observation, {})) count += stretch.lines;
  return count;
}

bool LogIndex::has_member(std::string_view id) {
  bool found = false;
  when_current(kCandidates, [&] {
    store_.select("SELECT file, offset FROM members WHERE id = ?", {id},
                  [&](const Database::Row& /*row*/) { found = true; });
  });
  return found;
}

std::optional<std::string> LogIndex::recall(const std::string& key) {
  std::optional<std::string> value;
  when_current({}, [&] { value = store_.recall(key); });
  return value;
}

void LogIndex::remember(const std::string& key, const std::optional<std::string>& value) {
  when_current({}, [&] {
    value ? store_.change("REPLACE INTO cache VALUES(?, ?)", {key, *value})
          : store_.change("DELETE FROM cache WHERE key = ?", {key});
  });
}

}  // namespace beamsift::io
