#include "io/logs/log_files.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <fstream>

#include "io/logs/records.hpp"

namespace beamsift::io {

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
  std::vector<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with(log) && name.find_first_not_of("0123456789.-", log.size()) == std::string::npos)
      paths.push_back(entry.path());
  }
  std::ranges::sort(
      paths, {}, [&](const auto& path) { return std::pair(path.filename() == log, last_write_time(path)); });
  return paths;
}

// Far faster than parsing, which matters for a log of millions of lines. Inside a JSON string the
// quotes would be escaped, so users' text cannot match.
std::string observation_of(const std::string& line) {
  constexpr std::string_view kKey = R"("observation":")";
  const std::size_t key = line.find(kKey);
  if (key == std::string::npos) return {};
  const std::size_t begin = key + kKey.size();
  return line.substr(begin, line.find('"', begin) - begin);
}

}  // namespace beamsift::io
