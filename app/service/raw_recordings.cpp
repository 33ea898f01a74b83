#include "app/service/raw_recordings.hpp"

#include <spdlog/spdlog.h>

#include "io/voltage/open_voltages.hpp"
#include "io/voltage/raw_header.hpp"

namespace beamsift::app {

std::optional<std::filesystem::path> RawRecordings::stem_of(const std::filesystem::path& file) const {
  return join_ ? io::raw_stem(file) : std::nullopt;
}

bool RawRecordings::add(const std::filesystem::path& file, double now_s) {
  if (io::names_recipe(file)) return true;
  if (!io::is_raw(file)) return false;
  waiting_.insert_or_assign(stem_of(file).value_or(file), Waiting{file, now_s});
  return true;
}

Paths RawRecordings::files_with(const std::filesystem::path& file) const {
  if (!stem_of(file)) return {file};
  Paths files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(file.parent_path(), error), end; entry != end;
       entry.increment(error)) {
    if (stem_of(entry->path()) == stem_of(file)) files.push_back(entry->path());
  }
  std::ranges::sort(files);
  return files;
}

std::vector<RawRecordings::Ready> RawRecordings::take_ready(double now_s, const io::WatchedFolder& folder,
                                                            const VoltageSettings& settings) {
  std::vector<Ready> ready;
  const Paths unfinished = waiting_.empty() ? Paths{} : folder.unfinished();
  // Returns whether the recording needs no more waiting for.
  const auto settle = [&](const std::filesystem::path& stem, Waiting& waiting) {
    // A file that is being copied may have a temporary name, which holds its own.
    const auto is_coming = [&](const std::filesystem::path& file) {
      return file.parent_path() == stem.parent_path() &&
             file.filename().string().find(stem.filename().string() + '.') != std::string::npos;
    };
    if (now_s - waiting.looked_s < wait_s_ || std::ranges::any_of(unfinished, is_coming)) return false;
    waiting.looked_s = now_s;
    const Paths files = files_with(waiting.file);
    std::error_code unknown;
    if (files.empty() || !std::filesystem::exists(files.front(), unknown)) return true;
    const std::optional<std::filesystem::path> recipe = io::recipe_for(files.front(), settings);
    const bool whole = !recipe || (std::filesystem::exists(*recipe, unknown) &&
                                   std::ranges::count(unfinished, *recipe) == 0);
    if (!whole && !std::exchange(waiting.warned, true))
      spdlog::warn("{}: waiting for its recipe, {}", files.front().string(), recipe->string());
    if (whole || (now_s - waiting.came_s > recipe_wait_s_ && !std::exchange(waiting.refused, true)))
      ready.push_back({files, recipe});
    return whole;
  };
  for (auto next = waiting_.begin(); next != waiting_.end();)
    next = settle(next->first, next->second) ? waiting_.erase(next) : std::next(next);
  return ready;
}

}  // namespace beamsift::app
