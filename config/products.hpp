#pragma once

#include "config/node.hpp"

namespace beamsift::config {

void read_output(const Node& node, Config& config);
std::vector<TriggerSettings> read_triggers(const Node& node);

}  // namespace beamsift::config
