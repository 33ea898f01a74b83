#pragma once

// What several files are to each other, as their headers and names tell.

#include <span>
#include <string>
#include <vector>

#include "pipeline/core/header.hpp"

namespace beamsift {

struct NamedHeader {
  std::string name;
  std::optional<Header> header;  // none if it cannot be opened
};

// Divides the files into runs, in which each continues the one before. Each is a list of places in `files`,
// and they come in the order of their earliest places. Where headers are alike, as those of unnumbered beams
// are, the most alike names are paired; if those do not tell either, the files are left apart.
std::vector<std::vector<Index>> find_runs(std::span<const NamedHeader> files);

// The places of simultaneous files in the order of their beams. That is the order of their headers' numbers
// if those all differ. Otherwise it is the order given, unless that is a shell's, which puts beam10 before
// beam2.
std::vector<Index> order_of_beams(std::span<const NamedHeader> files);

}  // namespace beamsift
