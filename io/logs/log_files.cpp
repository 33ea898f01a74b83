#include "io/logs/log_files.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "io/logs/records.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::io {
namespace {

std::unique_ptr<File> open_if_there(const std::filesystem::path& path) try {
  return std::make_unique<File>(path, O_RDONLY);
} catch (const std::system_error& error) {
  if (error.code() != std::errc::no_such_file_or_directory) throw;
  return nullptr;
}

}  // namespace

LinesRead read_lines(const std::filesystem::path& path,
                     const std::function<void(const std::string&)>& visit) {
  std::ifstream in(path, std::ios::binary);
  Index bytes = 0;
  Index number = 1;
  std::string line;
  for (; std::getline(in, line) && !in.eof(); bytes += std::ssize(line) + 1, ++number) {
    try {
      visit(line);
    } catch (const Json::exception&) {
      spdlog::warn("{}:{}: skipping a line that is not a log record", path.string(), number);
    }
  }
  if (!in.eof()) throw std::system_error(errno, std::generic_category(), path.string());
  return {bytes, !line.empty()};
}

std::vector<std::filesystem::path> generations(const std::filesystem::path& directory, std::string_view log) {
  std::set<std::tuple<bool, std::filesystem::file_time_type, std::filesystem::path>> found;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(log) || name.find_first_not_of("0123456789.-", log.size()) != std::string::npos)
      continue;
    std::error_code renamed;
    const std::filesystem::file_time_type changed = entry.last_write_time(renamed);
    if (!renamed) found.emplace(name == log, changed, entry.path());
  }
  std::vector<std::filesystem::path> paths;
  paths.reserve(found.size());
  for (const auto& [current, changed, path] : found) paths.push_back(path);
  return paths;
}

void read_log(const std::filesystem::path& directory, std::string_view log,
              const std::function<void(const std::string&)>& visit) {
  for (const std::filesystem::path& path : generations(directory, log)) {
    if (read_lines(path, visit).torn) spdlog::warn("{}: skipping an unfinished last line", path.string());
  }
}

std::unique_ptr<File> LogFile::open() const {
  std::unique_ptr<File> file = open_if_there(path);
  return file && file->inode() == inode ? std::move(file) : nullptr;
}

std::vector<LogFile> written_generations(const std::filesystem::path& directory, std::string_view log) {
  for (;;) {
    const std::vector<std::filesystem::path> paths = generations(directory, log);
    std::vector<LogFile> files;
    for (const std::filesystem::path& path : paths) {
      const std::unique_ptr<File> file = open_if_there(path);
      if (file && file->size() > 0) files.push_back({path, file->inode(), file->changed()});
    }
    if (generations(directory, log) == paths) return files;
  }
}

void require_output_folder(const std::filesystem::path& directory) {
  if (std::filesystem::is_directory(directory) &&
      !(generations(directory, kObservations).empty() && generations(directory, kCandidates).empty()))
    return;
  throw UsageError(fmt::format("{}: it is no output folder of search or serve, since it has no {}",
                               directory.string(), kObservations));
}

// Far faster than parsing, which matters for a log of millions of lines. Inside a JSON string the
// quotes would be escaped, so users' text cannot match.
std::string_view take_text(std::string_view& line, std::string_view opening) {
  const std::size_t key = line.find(opening);
  if (key == std::string::npos) return {};
  line.remove_prefix(key + opening.size());
  return line.substr(0, line.find('"'));
}

std::string observation_of(std::string_view line) {
  return std::string(take_text(line, R"("observation":")"));
}

}  // namespace beamsift::io
