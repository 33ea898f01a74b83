#include "io/logs/output_folder.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include "io/logs/log_files.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::io {
namespace {

constexpr int kAppend = O_WRONLY | O_CREAT | O_APPEND;

const std::filesystem::path& created(const std::filesystem::path& directory) {
  std::filesystem::create_directories(directory);
  return directory;
}

std::string ending_key(const std::string& observation, Shard shard) {
  return shard.whole() ? observation : fmt::format("{} {}/{}", observation, shard.index, shard.count);
}

void recover(const std::filesystem::path& directory, std::string_view log, File& file,
             const std::function<void(const std::string&)>& visit) {
  Index whole = 0;
  for (const std::filesystem::path& path : generations(directory, log)) whole = read_lines(path, visit).bytes;
  if (whole == file.size()) return;
  spdlog::warn("{}: removing an unfinished last line", (directory / log).string());
  file.truncate(whole);
}

}  // namespace

OutputFolder::OutputFolder(const std::filesystem::path& directory) try
    : directory_(created(directory)), lock_(directory, O_RDONLY | O_DIRECTORY) {
  if (!lock_.try_lock())
    throw UsageError(directory.string() + ": another beamsift is writing to this folder");
  reopen();
  recover(directory, kCandidates, *candidates_,
          [&](const std::string& line) { with_candidates_.insert(observation_of(line)); });
  recover(directory, kObservations, *observations_,
          [&](const std::string& line) { remember_ending(Json::parse(line)); });
} catch (const std::system_error& error) {
  throw UsageError(
      fmt::format("{}: cannot keep the logs there: {}", directory.string(), error.code().message()));
}

void OutputFolder::reopen() {
  auto candidates = std::make_shared<File>(directory_ / kCandidates, kAppend);
  auto observations = std::make_shared<File>(directory_ / kObservations, kAppend);
  const std::lock_guard lock(mutex_);
  if (candidates_) candidates_->sync();
  candidates_ = std::move(candidates);
  observations_ = std::move(observations);
}

// Other observations' lines do not wait for the disk.
void OutputFolder::sync() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<File> file = candidates_;
  lock.unlock();
  file->sync();
}

bool OutputFolder::remember_ending(const Json& record) {
  if (record.value("interrupted", false)) return true;
  const Result result{status_of(record), record.value("spectra_searched", Index{0})};
  const auto [known, first] =
      endings_.emplace(ending_key(record.value("observation", ""), shard_of(record)), result);
  return std::exchange(known->second, result) != result || first;
}

std::optional<Status> OutputFolder::ending_of(const std::string& observation, Shard shard) const {
  const std::lock_guard lock(mutex_);
  const auto found = endings_.find(ending_key(observation, shard));
  return found == endings_.end() ? std::nullopt : std::optional(found->second.first);
}

void OutputFolder::for_each_candidate(const std::string& observation,
                                      const std::function<void(const Json&)>& visit) const {
  if (const std::lock_guard lock(mutex_); !with_candidates_.contains(observation)) return;
  for (const std::filesystem::path& path : generations(directory_, kCandidates)) {
    read_lines(path, [&](const std::string& line) {
      if (observation_of(line) == observation) visit(Json::parse(line));
    });
  }
}

OutputFolder::Entry::Entry(OutputFolder& folder, std::string observation)
    : folder_(folder), observation_(std::move(observation)) {
  {
    std::unique_lock lock(folder.mutex_);
    folder.entry_closed_.wait(lock, [&] { return folder.entries_.insert(observation_).second; });
  }
  try {
    folder.for_each_candidate(observation_,
                              [&](const Json& record) { logged_ids_.insert(record.value("id", "")); });
  } catch (...) {
    leave();
    throw;
  }
}

void OutputFolder::Entry::leave() {
  const std::lock_guard lock(folder_.mutex_);
  folder_.entries_.erase(observation_);
  folder_.entry_closed_.notify_all();
}

std::string OutputFolder::Entry::add_candidates(const std::vector<Json>& records) {
  std::string lines;
  for (const Json& record : records) {
    if (!logged_ids_.contains(record.value("id", ""))) lines += to_line(record);
  }
  if (lines.empty()) return lines;
  added_ += std::ranges::count(lines, '\n');
  const std::lock_guard lock(folder_.mutex_);
  folder_.with_candidates_.insert(observation_);
  folder_.candidates_->append_whole(lines);
  return lines;
}

void OutputFolder::Entry::end(const Json& record) {
  std::unique_lock lock(folder_.mutex_);
  if (!folder_.remember_ending(record) && added_ == 0) return;
  lock.unlock();
  folder_.sync();
  lock.lock();
  const std::shared_ptr<File> file = folder_.observations_;
  file->append_whole(to_line(record));
  lock.unlock();
  file->sync();
}

}  // namespace beamsift::io
