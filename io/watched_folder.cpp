#include "io/watched_folder.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <array>
#include <utility>

#include "io/file.hpp"

namespace beamsift::io {
namespace {

constexpr std::chrono::seconds kLongPause(60);

bool has_writer(const std::filesystem::path& path) try {
  return File(path, O_RDONLY | O_NONBLOCK).has_writer();
} catch (const std::system_error&) {
  return false;
}

}  // namespace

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
    if (now - entry.since >= settle_ && !entry.taken) {
      entry.taken = !has_writer(path);
      if (entry.taken) ready.push_back(path);
      if (!entry.taken && now - entry.since >= kLongPause && !std::exchange(entry.mentioned, true))
        spdlog::warn("{}: waiting for its writer to close it", path.string());
    }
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
