#pragma once

// What a command or the daemon gives a Searcher for each observation.

#include "library/search.hpp"

namespace beamsift::app {

// How one observation is searched into an output folder, and who hears of it. The callbacks run on the
// search's threads.
struct Job : SearchControl {
  SearchSettings settings;
  // Whether to search again the files that the log has as partial or failed, and to show the logged
  // candidates of those that it has as complete.
  bool retry = false;
  // Whether files count as searched if the log has them as parts of a longer observation.
  bool join = true;
  // Gets each candidate once it is logged. It is `news` if no earlier search had found its signal.
  std::function<void(const Candidate&, bool news)> show = [](const Candidate&, bool) {};
  // Is called just before the observation's record is logged.
  std::function<void(io::Status)> ended = [](io::Status) {};
};

}  // namespace beamsift::app
