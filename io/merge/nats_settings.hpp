#pragma once

// The section `nats` of the configuration, for a node that publishes and for `merge`. See docs/scaling.md.

#include <string>

#include "pipeline/core/range.hpp"

namespace beamsift {

struct NatsSettings {
  std::string url;
  std::string stream = "beamsift";
  std::string node;      // this node's name; if empty, the host's name
  Index first_beam = 0;  // is added to this node's beam numbers
  double wait_s = 10;    // how long `merge` holds a candidate for other nodes' candidates
};

}  // namespace beamsift
