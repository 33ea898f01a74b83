#pragma once

#include "config/node.hpp"

namespace beamsift::config {

Address read_address(const Node& node);
std::vector<InputSettings> read_inputs(const Node& node);

}  // namespace beamsift::config
