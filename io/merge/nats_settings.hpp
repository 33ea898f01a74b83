#pragma once

#include <string>

#include "pipeline/core/range.hpp"

namespace beamsift {

struct NatsSettings {
  std::string url;
  std::string stream = "beamsift";
  std::string node;      // empty: the host's name
  Index first_beam = 0;  // is added to this node's beam numbers
  double wait_s = 10;    // of merge, for the other nodes' lines
};

}  // namespace beamsift
