#include "io/logs/output_folder.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "io/logs/log_maxima.hpp"
#include "io/logs/log_writer.hpp"
#include "io/logs/logged_observation.hpp"
#include "io/logs/same_data.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

// How soon rotation and deletion are noticed while nothing is written, and how far the saved index may lag.
constexpr std::chrono::seconds kFolderWatchPeriod(1);

// Whether only another configuration, or other permissions, would cure that error.
bool is_lasting(const std::error_code& code) {
  constexpr std::array kLasting{EACCES, EPERM, EROFS, ENOTDIR, EISDIR, EEXIST, ELOOP, ENAMETOOLONG, ENOENT};
  return std::ranges::count(kLasting, code.value()) > 0;
}

bool was_interrupted(const Json& record) { return record.value("interrupted", false); }

std::pair<Index, Index> shard_key(Shard shard) { return {shard.index, shard.count}; }

bool is_of(const Json& record, Shard shard) { return shard_key(shard_of(record)) == shard_key(shard); }

// Whether the log has the record of the run that left that note.
bool has_ended(const Json& note, const std::vector<Json>& records) {
  if (note.contains(kRecordsBefore)) return records.size() > note.at(kRecordsBefore);
  return std::ranges::any_of(
      records, [&](const Json& one) { return !was_interrupted(one) && is_of(one, shard_of(note)); });
}

}  // namespace

OutputFolder::OutputFolder(std::filesystem::path directory) : directory_(std::move(directory)) {
  try {
    open();
    end_abandoned();
    index_->save();
  } catch (const std::system_error& error) {
    const std::string text =
        fmt::format("{}: cannot keep the logs there: {}", directory_.string(), error.code().message());
    if (is_lasting(error.code())) throw UsageError(text);
    throw std::runtime_error(text);
  }
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  maxima_keeper_ = std::jthread([this](const std::stop_token& stop) { keep_maxima(stop); });
}

OutputFolder::~OutputFolder() {
  watcher_ = {};
  maxima_keeper_ = {};
  try {
    if (!lock_->in_place()) return;
    follow_rotation();
    index_->save();
    keep_maxima_up(directory_);
  } catch (const std::exception& error) {
    spdlog::warn("{}", error.what());
  }
}

void OutputFolder::open() {
  auto lock = std::make_unique<FolderLock>(directory_);
  auto candidates = std::make_unique<LogWriter>(directory_, kCandidates);
  auto observations = std::make_unique<LogWriter>(directory_, kObservations);
  auto index = std::make_shared<LogIndex>(directory_, true);
  lock_ = std::move(lock);
  candidates_ = std::move(candidates);
  observations_ = std::move(observations);
  const std::lock_guard brief(brief_mutex_);
  index_.swap(index);
}

void OutputFolder::open_again_if_deleted() {
  if (lock_->in_place()) return;
  try {
    open();
  } catch (const UsageError& error) {
    throw std::system_error(EBUSY, std::generic_category(), error.what());
  }
  spdlog::error("{}: it was deleted or moved, so the logs go on in a new folder of that name",
                directory_.string());
  for (auto& [observation, running] : running_) {
    running.record[kRecordsBefore] = 0;
    write_note(observation, running);
  }
}

void OutputFolder::follow_rotation() {
  open_again_if_deleted();
  candidates_->follow_rotation();
  observations_->follow_rotation();
}

void OutputFolder::reopen() {
  const std::lock_guard lock(mutex_);
  follow_rotation();
}

void OutputFolder::require_room() const {
  struct statvfs disk {};
  if (statvfs(directory_.c_str(), &disk) != 0)
    throw std::system_error(errno, std::generic_category(), directory_.string());
  const bool full = disk.f_blocks > 0 && (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) == 0;
  if (full || (disk.f_flag & ST_RDONLY) != 0)
    throw std::system_error(full ? ENOSPC : EROFS, std::generic_category(), directory_.string());
}

void OutputFolder::watch(const std::stop_token& stop) {
  while (sleep_unless_stopped(stop, kFolderWatchPeriod)) {
    try {
      std::unique_lock lock(mutex_);
      follow_rotation();
      lock_->renew();
      for (auto& [observation, running] : running_) {
        if (!running.on_disk) write_note(observation, running);
      }
      lock.unlock();
      require_room();
      index()->save();
      fault_.set(std::nullopt);
    } catch (const std::exception& error) {
      if (fault_.set(error.what()) != error.what())
        spdlog::warn("the logs cannot be written now: {}", error.what());
    }
  }
}

// The cache is looked at first, and then whenever the log has been rotated or has grown enough to matter.
void OutputFolder::keep_maxima(const std::stop_token& stop) const {
  for (Index looked_at = std::numeric_limits<Index>::max(); sleep_unless_stopped(stop, kFolderWatchPeriod);) {
    std::error_code absent;
    const auto size = static_cast<Index>(std::filesystem::file_size(directory_ / kCandidates, absent));
    if (absent || (size >= looked_at && size - looked_at < LogMaxima::kMostUnsavedBytes)) continue;
    looked_at = size;
    keep_maxima_up(directory_, stop);
  }
}

std::shared_ptr<LogIndex> OutputFolder::index() const {
  const std::lock_guard brief(brief_mutex_);
  return index_;
}

// The lock is released before the wait for the disk, so that other observations can go on logging.
void OutputFolder::sync() {
  std::unique_lock lock(mutex_);
  follow_rotation();
  const std::shared_ptr<File> file = candidates_->file();
  lock.unlock();
  file->sync();
}

void OutputFolder::log_record(const Json& record) {
  sync();
  std::unique_lock lock(mutex_);
  observations_->append(to_line(record));
  const std::shared_ptr<File> file = observations_->file();
  lock.unlock();
  file->sync();
}

void OutputFolder::write_note(const std::string& observation, Running& running) try {
  running.on_disk = false;
  write_file(running_path(directory_, observation), to_line(running.record));
  running.on_disk = true;
} catch (const std::system_error& error) {
  spdlog::debug("{}", error.what());
}

void OutputFolder::note_running(const Json& record) {
  const std::string observation = record.at("observation");
  Running running{record};
  running.record[kRecordsBefore] = index()->records_of(observation).size();
  const std::lock_guard lock(mutex_);
  open_again_if_deleted();
  if (record.at("plan").is_null() && running_.contains(observation)) return;
  write_note(observation, running_[observation] = std::move(running));
}

void OutputFolder::drop_running(const std::string& observation) {
  const std::lock_guard lock(mutex_);
  running_.erase(observation);
  std::error_code absent;
  std::filesystem::remove(running_path(directory_, observation), absent);
}

void OutputFolder::end_abandoned() {
  for (const std::filesystem::path& path : running_paths(directory_)) {
    const std::string text = lines_at(File(path, O_RDONLY), 0, kMebibyte);
    try {
      Json record = Json::parse(text);
      const std::string observation = record.at("observation");
      if (path == running_path(directory_, observation) &&
          !has_ended(record, index_->records_of(observation))) {
        // This is a merged folder, and the node will still send the record.
        if (record.contains("node")) continue;
        record = record_cut_short(std::move(record));
        record["candidates"] = index_->count_candidates(observation);
        log_record(record);
        spdlog::warn("observation {} was cut short when beamsift last ended, and is logged as partial",
                     observation);
      }
    } catch (const Json::exception&) {
      if (path.extension() != ".part") spdlog::warn("{}: removing it, as it is no record", path.string());
    }
    std::filesystem::remove(path);
  }
}

std::optional<Json> OutputFolder::last_record(const std::string& observation, Shard shard) const {
  std::optional<Json> last;
  for (Json& record : index()->records_of(observation)) {
    if (!was_interrupted(record) && is_of(record, shard)) last.emplace(std::move(record));
  }
  return last;
}

std::optional<Status> OutputFolder::final_status_of(const std::string& observation, Shard shard) const {
  const std::optional<Json> last = last_record(observation, shard);
  return last ? std::optional(status_of(*last)) : std::nullopt;
}

std::vector<Json> OutputFolder::last_records(const std::string& key) const {
  std::vector<Json> found;
  for (const auto& [observation, start_mjd] : index()->observations_with(key)) {
    std::map<std::pair<Index, Index>, Json> by_shard;
    for (Json& record : index()->records_of(observation)) {
      if (std::ranges::count(keys_of(record), key) > 0) by_shard[shard_key(shard_of(record))].swap(record);
    }
    for (auto& [shard, record] : by_shard) found.push_back(std::move(record));
  }
  return found;
}

void OutputFolder::for_each_candidate(const std::string& observation,
                                      const std::function<void(const Candidate&)>& visit) const {
  index()->for_each_candidate(observation, {}, [&](const Candidate& candidate, auto) { visit(candidate); });
}

OutputFolder::Entry::Entry(OutputFolder& folder, std::string observation)
    : folder_(folder), observation_(std::move(observation)) {
  std::unique_lock lock(folder.mutex_);
  folder.entry_closed_.wait(lock, [&] { return folder.entries_.insert(observation_).second; });
}

OutputFolder::Entry::~Entry() {
  const std::lock_guard lock(folder_.mutex_);
  folder_.entries_.erase(observation_);
  folder_.entry_closed_.notify_all();
}

std::vector<LoggedCandidate> OutputFolder::Entry::add_candidates(std::vector<LoggedCandidate> candidates) {
  if (!logged_ids_) {
    // Lines that a rotation dropped must be back in the log first.
    folder_.reopen();
    std::set<std::string> ids;
    folder_.for_each_candidate(observation_, [&](const Candidate& one) { ids.insert(one.id); });
    logged_ids_ = std::move(ids);
  }
  std::erase_if(candidates,
                [&](const LoggedCandidate& logged) { return logged_ids_->contains(logged.candidate.id); });
  std::string lines;
  for (const LoggedCandidate& logged : candidates) lines += logged.text + '\n';
  add_new_lines(lines);
  return candidates;
}

void OutputFolder::Entry::add_new_lines(std::string_view lines) {
  if (lines.empty()) return;
  added_ = true;
  const std::lock_guard lock(folder_.mutex_);
  folder_.open_again_if_deleted();
  folder_.candidates_->append(lines);
}

void OutputFolder::Entry::end(const Json& record) {
  const auto result = [](const Json& any) {
    return std::pair(status_of(any), any.value("spectra_searched", Index{0}));
  };
  folder_.reopen();
  // If the log's last record is of an interrupted run, this record is logged too, so that it comes last.
  const std::vector<Json> records = folder_.index()->records_of(observation_);
  const std::optional<Json> last = folder_.last_record(observation_, shard_of(record));
  if (added_ || was_interrupted(record) || !last || result(*last) != result(record) ||
      was_interrupted(records.back()))
    folder_.log_record(record);
  folder_.drop_running(observation_);
}

}  // namespace beamsift::io
