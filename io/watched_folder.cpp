#include "io/watched_folder.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <utility>

#include "io/file.hpp"
#include "io/logs/log_files.hpp"

namespace beamsift::io {
namespace {

// A file that has not changed for this long, but is still open for writing, gets a warning. The value is a
// judgement.
constexpr std::chrono::seconds kLongPause(60);
// A file under a temporary name that has not changed for this long no longer counts as being written. The
// value is a judgement: a longer one lets a stale file hold up the other beams for longer.
constexpr std::chrono::seconds kAbandoned(10);
// Some file systems keep times only to two seconds, so a folder may change again without showing it. A
// changed folder is therefore listed once more after this time.
constexpr std::chrono::seconds kCoarsestTime(2);
// Each poll checks this many unchanged files, and as many subfolders. The value is a judgement: a higher one
// finds a change on a network file system sooner, and makes every poll slower.
constexpr std::size_t kChecksPerPoll = 100;

bool has_writer(const std::filesystem::path& path) try {
  return File(path, O_RDONLY | O_NONBLOCK).has_writer();
} catch (const std::system_error&) {
  return false;
}

std::string_view name_in(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_temporary(std::string_view path) {
  constexpr std::array kSuffixes{".part", ".partial", ".tmp", "~"};
  return name_in(path).starts_with('.') ||
         std::ranges::any_of(kSuffixes, [&](const char* suffix) { return path.ends_with(suffix); });
}

// The output folder may lie inside the watched one, and cut-outs are filterbanks too.
bool is_own_output(const std::string& path, bool is_folder) {
  constexpr std::array<std::string_view, 4> kProducts{"cutouts", "plots", "exports", "voevents"};
  if (!is_folder) return path.ends_with(".truth.json") || name_in(path).find(".jsonl") != std::string::npos;
  std::error_code unknown;
  return std::ranges::count(kProducts, name_in(path)) > 0 &&
         std::filesystem::exists(std::filesystem::path(path).replace_filename(kObservations), unknown);
}

}  // namespace

// If the kernel has no room for more inotify watches, the checks in turn still find every change.
WatchedFolder::WatchedFolder(const std::filesystem::path& directory, double settle_s)
    : directory_(directory), settle_(settle_s), inotify_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

WatchedFolder::~WatchedFolder() { close(inotify_); }

void WatchedFolder::look_into(const std::string& folder, Clock::time_point now) {
  const int watch = inotify_add_watch(inotify_, folder.c_str(),
                                      IN_CREATE | IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE | IN_DELETE);
  if (watch >= 0) notifying_folders_[watch] = folder;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string& path = entry->path().native();
    if (!files_.contains(path) && !folders_.contains(path)) look_at(path, now);
  }
  if (folder == directory_) {
    fault_ = error ? std::optional("cannot watch it: " + error.message()) : std::nullopt;
  } else if (error && !std::exchange(folders_[folder].warned, true)) {
    spdlog::warn("{}: cannot watch it: {}", folder, error.message());
  }
  // Forgetting its version makes the next check list the folder again.
  if (error) folders_[folder].version = {};
}

void WatchedFolder::look_at(const std::string& path, Clock::time_point now) {
  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  const bool is_folder = S_ISDIR(status.st_mode);
  const bool is_top = path == directory_;
  if (is_top && !is_folder)
    fault_ = std::string("cannot watch it: ") + std::strerror(exists ? ENOTDIR : errno);
  const bool wanted = is_top ? is_folder
                             : (S_ISREG(status.st_mode) || (is_folder && !is_temporary(path))) &&
                                   !is_own_output(path, is_folder);
  if (!wanted || !is_folder) folders_.erase(path);
  if (!wanted || is_folder) {
    files_.erase(path);
    unfinished_.erase(path);
  }
  if (!wanted) return;

  Entry& entry = (is_folder ? folders_ : files_)[path];
  const Version version{static_cast<Index>(status.st_ino), status.st_size, status.st_ctim.tv_sec,
                        status.st_ctim.tv_nsec};
  if (std::exchange(entry.version, version) == version) return;
  entry.since = now;
  std::error_code unknown;
  if (!is_folder) {
    unfinished_.insert(path);
  } else if (is_top || !std::filesystem::is_symlink(path, unknown)) {
    changed_folders_.insert(path);
    look_into(path, now);
  } else if (!std::exchange(entry.warned, true)) {
    spdlog::warn("{}: a link to a folder is not followed; watch that folder too", path);
  }
}

void WatchedFolder::look_at_next(const Entries& entries, std::string& last, Clock::time_point now) {
  for (std::size_t left = std::min(kChecksPerPoll, entries.size()); left > 0 && !entries.empty(); --left) {
    const auto next = entries.upper_bound(last);
    last = (next != entries.end() ? next : entries.begin())->first;
    look_at(last, now);
  }
}

std::set<std::string> WatchedFolder::take_notified_paths() {
  std::set<std::string> paths;
  alignas(inotify_event) std::array<char, 16384> bytes;
  for (ssize_t count = 0; (count = read(inotify_, bytes.data(), bytes.size())) > 0;) {
    for (const char* place = bytes.data(); place < bytes.data() + count;) {
      const auto& event = *reinterpret_cast<const inotify_event*>(place);
      place += sizeof(event) + event.len;
      if ((event.mask & IN_IGNORED) != 0) notifying_folders_.erase(event.wd);
      if (const auto folder = notifying_folders_.find(event.wd);
          folder != notifying_folders_.end() && event.len > 0)
        paths.insert(std::filesystem::path(folder->second) / event.name);
    }
  }
  return paths;
}

bool WatchedFolder::is_finished(const std::string& file, Clock::time_point now) {
  Entry& entry = files_.at(file);
  if (is_temporary(file)) return now - entry.since >= kAbandoned;
  if (now - entry.since < settle_) return false;
  if (!has_writer(file)) return true;
  if (now - entry.since >= kLongPause && !std::exchange(entry.warned, true))
    spdlog::warn("{}: waiting for its writer to close it", file);
  return false;
}

std::vector<std::filesystem::path> WatchedFolder::list() {
  look_at(directory_, Clock::now());
  std::vector<std::filesystem::path> paths;
  for (const auto& [path, entry] : files_) {
    if (!is_temporary(path)) paths.emplace_back(path);
  }
  return paths;
}

std::vector<std::filesystem::path> WatchedFolder::poll(Clock::time_point now) {
  const bool was_sound = !fault_;
  std::set<std::string> paths = take_notified_paths();
  paths.insert(unfinished_.begin(), unfinished_.end());
  look_at(directory_, now);
  if (fault_) {
    if (was_sound) spdlog::error("{}: {}", directory_, *fault_);
    return {};
  }
  if (!was_sound) spdlog::info("{}: watching it again", directory_);
  for (const std::string& path : paths) look_at(path, now);
  look_at_next(folders_, last_folder_, now);
  look_at_next(files_, last_file_, now);
  for (const std::string& folder : std::set(changed_folders_)) {
    if (folders_.contains(folder) && now - folders_[folder].since < kCoarsestTime) continue;
    changed_folders_.erase(folder);
    if (folders_.contains(folder)) look_into(folder, now);
  }

  std::vector<std::filesystem::path> ready;
  std::erase_if(unfinished_, [&](const std::string& file) {
    const bool finished = is_finished(file, now);
    if (finished && !is_temporary(file)) ready.emplace_back(file);
    return finished;
  });
  return ready;
}

}  // namespace beamsift::io
