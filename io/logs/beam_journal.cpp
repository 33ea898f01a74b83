#include "io/logs/beam_journal.hpp"

#include <fcntl.h>

#include <fstream>
#include <iterator>
#include <sstream>

#include "io/file.hpp"
#include "io/logs/observation.hpp"

namespace beamsift::io {

BeamJournal::BeamJournal(const std::filesystem::path& directory) : path_(directory / ".beam-groups") {
  std::ifstream in(path_);
  std::uintmax_t whole = 0;
  for (std::string line; std::getline(in, line) && !in.eof(); whole += line.size() + 1) remember(line);
  if (in.is_open()) std::filesystem::resize_file(path_, whole);
}

void BeamJournal::remember(const std::string& line) {
  std::istringstream text(line);
  const std::vector<std::string> words(std::istream_iterator<std::string>{text}, {});
  for (std::size_t i = 1; i < words.size(); ++i) groups_[words[i]] = {words.front(), std::ssize(words) - 1};
}

std::optional<BeamJournal::Group> BeamJournal::group_of(const std::filesystem::path& file) const {
  const std::lock_guard lock(mutex_);
  const auto found = groups_.find(digest(file_identity(file)));
  return found != groups_.end() ? std::optional(found->second) : std::nullopt;
}

void BeamJournal::record(const std::string& observation, std::span<const std::filesystem::path> files) {
  std::string line = observation;
  for (const std::filesystem::path& file : files) line.append(1, ' ').append(digest(file_identity(file)));
  const std::lock_guard lock(mutex_);
  File journal(path_, O_WRONLY | O_CREAT | O_APPEND);
  journal.append_whole(line + '\n');
  journal.sync();
  remember(line);
}

}  // namespace beamsift::io
