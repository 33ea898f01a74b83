#include "io/watched_folder.hpp"

#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <array>
#include <utility>

namespace beamsift::io {

std::vector<std::filesystem::path> WatchedFolder::list() const {
  constexpr std::array kIgnoredEndings{".part", ".partial", ".tmp", "~", ".truth.json", ".jsonl"};
  std::vector<std::filesystem::path> paths;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(directory_)) {
    const std::string name = entry.path().filename();
    const bool ignored =
        name.starts_with('.') ||
        std::ranges::any_of(kIgnoredEndings, [&](const char* ending) { return name.ends_with(ending); });
    std::error_code vanished;
    if (!ignored && entry.is_regular_file(vanished)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

std::vector<std::filesystem::path> WatchedFolder::poll(Clock::time_point now) {
  std::vector<std::filesystem::path> paths;
  try {
    paths = list();
    unreachable_ = false;
  } catch (const std::filesystem::filesystem_error& error) {
    if (!std::exchange(unreachable_, true))
      spdlog::error("{}: cannot watch it: {}", directory_.string(), error.code().message());
    return {};
  }

  std::map<std::filesystem::path, Entry> present;
  std::vector<std::filesystem::path> ready;
  for (const std::filesystem::path& path : paths) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) continue;
    // The status time also moves when permissions do, so a file made readable is tried again.
    Entry entry{{status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec}, now};
    if (const auto known = entries_.find(path);
        known != entries_.end() && known->second.version == entry.version) {
      entry = known->second;
    }
    if (now - entry.since >= settle_ && !std::exchange(entry.taken, true)) ready.push_back(path);
    present.emplace(path, entry);
  }
  entries_ = std::move(present);
  return ready;
}

std::vector<std::filesystem::path> WatchedFolder::last_seen() const {
  std::vector<std::filesystem::path> paths;
  paths.reserve(entries_.size());
  for (const auto& [path, entry] : entries_) paths.push_back(path);
  return paths;
}

}  // namespace beamsift::io
