#pragma once

#include <string>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift {

// What an observation's record says of its inputs. docs/logs.md defines the fields.
struct LoggedFiles {
  std::string observation;
  std::vector<std::string> inputs;  // in order of time, and then of beam
  // One for each input, or none at all.
  std::vector<std::string> content;
  std::vector<std::string> stamps;
  std::vector<Index> beams;
};

}  // namespace beamsift
