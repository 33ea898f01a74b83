#include "io/logs/searched_files.hpp"

#include <fmt/core.h>

#include <fstream>
#include <mutex>
#include <sstream>

#include "io/file.hpp"
#include "io/logs/file_content.hpp"
#include "io/logs/observation.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/text.hpp"

namespace beamsift::io {
namespace {

// The note holds the content's digest on one line, and then the path.
std::filesystem::path moved_note(const std::filesystem::path& directory, const std::string& observation,
                                 Index input) {
  return directory / ".moved" / fmt::format("{}-{}", file_name_for(observation), input);
}

// Returns the file's digest, or an empty string if it cannot be read. Digests are kept, since a command may
// ask about one file for each of many candidates.
std::string remembered_content(const std::filesystem::path& path, const FileStamp& stamp,
                               ThreadPool& pool) try {
  static std::mutex mutex;
  static std::map<std::string, std::string> known;
  const std::lock_guard lock(mutex);
  if (!stamp.reliable || !known.contains(stamp.digest)) known[stamp.digest] = content_digest(path, pool);
  return known[stamp.digest];
} catch (const InputError&) {
  return {};
}

}  // namespace

LoggedFiles logged_files_from(const Json& record) {
  LoggedFiles files{
      .observation = record.at("observation"), .inputs = inputs_from(record), .beams = record.at("beams")};
  if (record.value("content", Json()).size() != files.inputs.size()) return files;
  files.content = texts_in(record, "content");
  files.stamps = texts_in(record, "stamps");
  files.stamps.resize(files.inputs.size());
  return files;
}

void note_moved(const std::filesystem::path& directory, const std::string& observation, Index input,
                const std::filesystem::path& path, const std::string& content) {
  write_file(moved_note(directory, observation, input), content + '\n' + path.string());
}

SearchedFile find_searched_file(const std::filesystem::path& directory, const LoggedFiles& logged,
                                Index input, ThreadPool& pool) {
  using State = SearchedFile::State;
  std::string content = logged.content.empty() ? "" : logged.content.at(input);
  std::vector<std::filesystem::path> paths{logged.inputs.at(input)};
  if (std::ifstream note(moved_note(directory, logged.observation, input)); std::getline(note, content))
    paths.emplace_back(std::string(std::istreambuf_iterator<char>(note), {}));
  SearchedFile found{paths.front(), State::gone};
  for (const std::filesystem::path& path : paths) {
    const FileStamp stamp(path);
    if (stamp.digest.empty()) continue;
    if (content.empty()) return {path, State::unknown};
    // What follows a '+' is the digest of samples that lie in other files.
    if ((!logged.stamps.empty() && logged.stamps.at(input) == stamp.digest) ||
        remembered_content(path, stamp, pool) == content.substr(0, content.find('+')))
      return {path, State::same};
    found = {path, State::changed};
  }
  return found;
}

BeamJournal::BeamJournal(const std::filesystem::path& directory) {
  std::ifstream journal(directory / ".beam-groups");
  for (std::string line; std::getline(journal, line);) {
    std::istringstream words(line);
    std::string observation;
    words >> observation;
    for (std::string member; words >> member;) observations_[member] = observation;
  }
}

std::optional<std::string> BeamJournal::observation_with(const std::filesystem::path& file) const {
  if (observations_.empty()) return std::nullopt;
  const auto found = observations_.find(digest(file_identity(file, full_path(file))));
  return found != observations_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace beamsift::io
