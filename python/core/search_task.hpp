#pragma once

#include <future>
#include <thread>

#include "config/config.hpp"
#include "library/search.hpp"
#include "python/core/array_source.hpp"

namespace beamsift::python {

// One call of beamsift.search(), on a thread of its own. That thread never touches Python, so the caller can
// wait without the GIL, and answer Ctrl-C between its waits.
class SearchTask {
 public:
  // Starts to search the array, or else the files. `flags` are those of `beamsift search`, and nothing is
  // written unless they have --out. Throws UsageError for a wrong flag.
  SearchTask(const std::vector<std::string>& flags, Paths files, std::optional<SampleArray> array);

  // Returns whether the search has ended, after waiting up to that long for it.
  bool wait(double seconds);
  // Ends the reading. What has been read is still searched and logged.
  void stop() { thread_.request_stop(); }
  // From 0 to 1, with each observation counting the same.
  double share_done() const { return share_done_; }

  // Each is lines of JSON, as the logs have them.
  struct Result {
    std::string candidates;
    std::string records;
    bool products_failed = false;
  };
  // Waits for the end, and throws what the search threw. Call it once.
  Result result() { return result_.get(); }

 private:
  Result run(const std::stop_token& stop);

  config::Config config_;
  bool logs_ = false;
  Grouping grouping_ = Grouping::separate;
  Paths files_;
  std::optional<SampleArray> array_;  // it keeps the samples alive
  std::atomic<double> share_done_ = 0;
  std::future<Result> result_;
  std::jthread thread_;  // last, so that it ends before the rest goes
};

}  // namespace beamsift::python
