#pragma once

// What `beamsift simulate` shares between its two kinds of file: drifting tones and dispersed pulses.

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
  std::vector<std::string> summary;      // a line of text for each signal, to print
};

// Returns `header` with the size, the sampling and the source name that the options ask for.
Header shaped(Header header, const SimulateOptions& options);

// Each makes one beam, counted from 0. They throw UsageError for a signal that lies outside the data.
Simulation simulate_tones(const SimulateOptions& options, Index beam);
Simulation simulate_pulses(const SimulateOptions& options, Index beam);

}  // namespace beamsift::app
