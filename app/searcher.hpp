#pragma once

#include <functional>
#include <stop_token>

#include "app/inputs.hpp"
#include "app/machine.hpp"
#include "io/logs/output_folder.hpp"
#include "pipeline/graph/stopwatch.hpp"

namespace beamsift::app {

// Takes observations from their files to the logs, one after another, for `search` and `serve`.
class Searcher {
 public:
  struct Options {
    // Gets each of the observation's lines, whether found now or by an earlier run. May be empty.
    std::function<void(const io::Json&)> show;
    // Whether to search again an observation that the log has as partial or failed.
    bool retry = false;
    // Called as each block is finished. May be empty.
    std::function<void()> progressed;
    std::stop_token stop;
  };

  Searcher(const config::Config& config, Options options)
      : config_(config), options_(std::move(options)), output_(config.output), machine_(config) {}

  // A fault in the input is logged and returned. A fault in the device or the logs is thrown.
  io::Status search(const Paths& files, Grouping grouping = Grouping::beams);
  // Safe from any thread.
  void reopen_logs() { output_.reopen(); }

 private:
  io::Status run(const Inputs& inputs, const io::Observation& observation);
  io::Status finish(const io::Observation& observation, io::Ending ending,
                    const std::vector<std::string>& errors);

  const config::Config& config_;
  Options options_;
  io::OutputFolder output_;
  Machine machine_;
  Stopwatch watch_;
};

}  // namespace beamsift::app
