#pragma once

#include <functional>
#include <stop_token>

#include "io/logs/records.hpp"
#include "pipeline/graph/search_graph.hpp"
#include "pipeline/injection/injection.hpp"

namespace beamsift::app {

// How one observation is searched, and who hears of it. Each function may be empty.
struct Job {
  SearchSettings settings;
  // Whether to search again files that the log has as partial or failed, and to show those that it has.
  bool retry = false;
  // Whether files count as searched if the log has them as parts of a longer observation.
  bool join = true;
  std::function<void(const io::Json&)> show;  // gets each line
  std::function<void(const BlockReport&)> progress;
  std::function<void(const Settlement&)> settled;  // gets each injection
  std::function<void(io::Status)> ended;
  std::stop_token stop;  // for files; a stream ends with its feed
  std::shared_ptr<Activity> activity = std::make_shared<Activity>();
};

}  // namespace beamsift::app
