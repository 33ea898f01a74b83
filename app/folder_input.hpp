#pragma once

#include <functional>
#include <stop_token>

#include "app/inputs.hpp"
#include "io/logs/beam_journal.hpp"
#include "io/logs/output_folder.hpp"
#include "io/watched_folder.hpp"
#include "pipeline/data/beam_gathering.hpp"

namespace beamsift::app {

// Turns the files of a watched folder into observations.
class FolderInput {
 public:
  static constexpr double kPollPeriodS = 0.2;
  // Gets the files, and the settings that they were opened with.
  using Search = std::function<void(const Inputs&, const SearchSettings&)>;

  // Creates the folder if it is missing. Throws UsageError if it cannot.
  FolderInput(const WatchSettings& settings, const io::OutputFolder& output, io::BeamJournal& journal);

  // Searches what is ready, unless it is stopped. Time spent on that does not count as waiting for a beam.
  void poll(const std::function<SearchSettings()>& current_settings, const std::stop_token& stop,
            const Search& search);

 private:
  io::WatchedFolder folder_;
  const io::OutputFolder& output_;
  io::BeamJournal& journal_;
  BeamGathering<std::filesystem::path> gathering_;
  double waited_s_ = 0;
};

}  // namespace beamsift::app
