#pragma once

// The part of an observation's record by which its files are recognised later. docs/logs.md defines the
// fields.

#include <string>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift {

struct LoggedFiles {
  std::string observation;          // the observation's id
  std::vector<std::string> inputs;  // in order of time, and then of beam
  // Digests of each input's bytes, and of its name, size and times. Each list has an entry for every input,
  // or is empty.
  std::vector<std::string> content;
  std::vector<std::string> stamps;
  std::vector<Index> beams;  // the numbers of the beams that were searched
};

}  // namespace beamsift
