#pragma once

// Works out from headers and names which files continue each other, and in which order beams come.

#include <span>
#include <string>
#include <vector>

#include "pipeline/core/header.hpp"

namespace beamsift {

struct NamedHeader {
  std::string name;
  std::optional<Header> header;  // empty if the file cannot be opened
};

// Divides the files into runs, in which each file continues the one before it in time. A run is a list of
// indices into `files`, and the runs are sorted by their lowest index. If several headers could continue a
// file, as those of unnumbered beams can, the most similar names are paired. If the names do not tell either,
// the files are left apart.
std::vector<std::vector<Index>> find_runs(std::span<const NamedHeader> files);

// The indices of simultaneous files, in the order of their beams. If the headers all have different beam
// numbers, those decide. Otherwise the order given is kept, unless it is the alphabetical order of a shell's
// wildcard, which puts beam10 before beam2. The numbers in the names then decide.
std::vector<Index> order_of_beams(std::span<const NamedHeader> files);

}  // namespace beamsift
