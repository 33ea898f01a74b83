#pragma once

#include "library/search.hpp"

namespace beamsift::app {

// How one observation is searched into an output folder, and who hears of it.
struct Job : SearchControl {
  SearchSettings settings;
  // Whether to search again files that the log has as partial or failed, and to show those that it has.
  bool retry = false;
  // Whether files count as searched if the log has them as parts of a longer observation.
  bool join = true;
  // Gets each candidate once it is logged, and whether it is news: a signal that no earlier search had found.
  std::function<void(const Candidate&, bool news)> show = [](const Candidate&, bool) {};
  std::function<void(io::Status)> ended = [](io::Status) {};
};

}  // namespace beamsift::app
