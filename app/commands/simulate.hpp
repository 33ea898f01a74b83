#pragma once

#include <memory>
#include <string>
#include <vector>

#include "app/commands/commands.hpp"
#include "io/logs/records.hpp"
#include "pipeline/core/source.hpp"

namespace beamsift::app {

// One beam to write.
struct Simulation {
  std::unique_ptr<Source> source;
  io::Json signals = io::Json::array();  // for the truth file
  std::vector<std::string> summary;      // a line per signal
};

// `header`, with what the options say about it.
Header shaped(Header header, const SimulateOptions& options);

Simulation simulate_tones(const SimulateOptions& options, Index beam);
Simulation simulate_pulses(const SimulateOptions& options, Index beam);

}  // namespace beamsift::app
