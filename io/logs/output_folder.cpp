#include "io/logs/output_folder.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <fstream>

#include "pipeline/data/errors.hpp"

namespace beamsift::io {
namespace {

constexpr int kAppend = O_WRONLY | O_CREAT | O_APPEND;

const std::filesystem::path& created(const std::filesystem::path& directory) {
  std::filesystem::create_directories(directory);
  return directory;
}

// Visits each line that has its end, and returns their length.
Index read_lines(const std::filesystem::path& path, const std::function<void(const std::string&)>& visit) {
  std::ifstream in(path, std::ios::binary);
  Index bytes = 0;
  Index number = 1;
  for (std::string line; std::getline(in, line) && !in.eof(); bytes += std::ssize(line) + 1, ++number) {
    try {
      visit(line);
    } catch (const Json::exception&) {
      spdlog::warn("{}:{}: skipping a line that is not a log record", path.string(), number);
    }
  }
  if (!in.eof()) throw std::system_error(errno, std::generic_category(), path.string());
  return bytes;
}

void recover(const std::filesystem::path& path, File& file,
             const std::function<void(const std::string&)>& visit) {
  const Index whole = read_lines(path, visit);
  if (whole == file.size()) return;
  spdlog::warn("{}: removing an unfinished last line", path.string());
  file.truncate(whole);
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

}  // namespace

OutputFolder::OutputFolder(const std::filesystem::path& directory) try
    : candidates_path_(created(directory) / "candidates.jsonl"),
      candidates_(candidates_path_, kAppend),
      observations_(directory / "observations.jsonl", kAppend) {
  if (!observations_.try_lock())
    throw UsageError(directory.string() + ": another beamsift is writing to this folder");
  recover(candidates_path_, candidates_,
          [&](const std::string& line) { with_candidates_.insert(observation_of(line)); });
  recover(directory / "observations.jsonl", observations_,
          [&](const std::string& line) { remember_ending(Json::parse(line)); });
} catch (const std::system_error& error) {
  throw UsageError(
      fmt::format("{}: cannot keep the logs there: {}", directory.string(), error.code().message()));
}

void OutputFolder::remember_ending(const Json& record) {
  if (record.value("interrupted", false)) return;
  const std::string status = record.value("status", "");
  endings_[record.value("observation", "")] = status == "complete"  ? Status::complete
                                              : status == "partial" ? Status::partial
                                                                    : Status::failed;
}

std::optional<Status> OutputFolder::ending_of(const std::string& observation) const {
  const auto found = endings_.find(observation);
  return found == endings_.end() ? std::nullopt : std::optional(found->second);
}

void OutputFolder::for_each_candidate(const std::string& observation,
                                      const std::function<void(const Json&)>& visit) const {
  if (!with_candidates_.contains(observation)) return;
  read_lines(candidates_path_, [&](const std::string& line) {
    if (observation_of(line) == observation) visit(Json::parse(line));
  });
}

void OutputFolder::begin(const std::string& observation) {
  logged_ids_.clear();
  for_each_candidate(observation, [&](const Json& record) { logged_ids_.insert(record.value("id", "")); });
}

void OutputFolder::add_candidates(const std::vector<Json>& records) {
  std::string lines;
  for (const Json& record : records) {
    with_candidates_.insert(record.value("observation", ""));
    if (!logged_ids_.contains(record.value("id", ""))) lines += to_line(record);
  }
  candidates_.write(lines);
}

void OutputFolder::end(const Json& record) {
  const std::string observation = record.value("observation", "");
  const std::optional<Status> before = ending_of(observation);
  remember_ending(record);
  if (before && before == ending_of(observation)) return;
  candidates_.sync();
  observations_.write(to_line(record));
  observations_.sync();
}

}  // namespace beamsift::io
