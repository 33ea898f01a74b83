#include "app/folder_input.hpp"

#include <fmt/core.h>

#include <set>

#include "pipeline/data/errors.hpp"

namespace beamsift::app {

FolderInput::FolderInput(const WatchSettings& settings, const io::OutputFolder& output,
                         io::BeamJournal& journal)
    : folder_(settings.directory, settings.settle_s),
      output_(output),
      journal_(journal),
      gathering_(settings.wait_s) {
  std::error_code error;
  std::filesystem::create_directories(settings.directory, error);
  if (error)
    throw UsageError(fmt::format("{}: cannot watch it: {}", settings.directory.string(), error.message()));
}

void FolderInput::poll(const std::function<SearchSettings()>& current_settings, const std::stop_token& stop,
                       const Search& search) {
  waited_s_ += kPollPeriodS;
  std::set<io::BeamJournal::Group> known;
  for (const std::filesystem::path& file : folder_.poll(time_now())) {
    if (stop.stop_requested()) return;
    if (const auto group = journal_.group_of(file)) {
      known.insert(*group);
      continue;
    }
    const SearchSettings settings = current_settings();
    const Inputs inputs({file}, settings.samples);
    if (const std::optional<Header> header = inputs.headers().front(); header && declares_beams(*header)) {
      gathering_.add(*header, file, waited_s_);
    } else {
      search(inputs, settings);
    }
  }

  const auto search_beams = [&](const Paths& files, bool is_new) {
    if (stop.stop_requested()) return;
    const SearchSettings settings = current_settings();
    const Inputs inputs(files, settings.samples, Grouping::declared_beams);
    if (is_new) journal_.record(io::Observation(inputs.paths(), inputs.headers(), settings).id, files);
    search(inputs, settings);
  };
  // A group that was made before comes back whole, even if only one of its files was touched.
  std::map<io::BeamJournal::Group, Paths> groups;
  for (const std::filesystem::path& file : known.empty() ? Paths{} : folder_.last_seen()) {
    if (const auto group = journal_.group_of(file); group && known.contains(*group))
      groups[*group].push_back(file);
  }
  for (const auto& [group, files] : groups) {
    // What a clean-up has left of a group is no new observation.
    if (std::ssize(files) >= group.files || !output_.ending_of(group.observation)) search_beams(files, false);
  }
  for (const auto& group : gathering_.take_ready(waited_s_)) search_beams(group.members, true);
}

}  // namespace beamsift::app
