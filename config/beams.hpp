#pragma once

#include "config/node.hpp"

namespace beamsift::config {

void read_beams(const Node& node, BeamSettings& beams);

}  // namespace beamsift::config
