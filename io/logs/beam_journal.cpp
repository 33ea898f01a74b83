#include "io/logs/beam_journal.hpp"

#include <fstream>
#include <sstream>

#include "io/logs/observation.hpp"

namespace beamsift::io {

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
