#pragma once

#include "config/node.hpp"

namespace beamsift::config {

// The search's settings give the ranges their defaults and their bounds. Empty if the rate is 0.
std::optional<InjectionSettings> read_injection(const Node& node, const SearchSettings& search);

}  // namespace beamsift::config
