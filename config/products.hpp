#pragma once

#include "config/node.hpp"

namespace beamsift::config {

void read_output(const Node& node, Config& config);
std::vector<TriggerSettings> read_triggers(const Node& node);
// Throws UsageError for a filter that nothing from this configuration's own search could pass. It is not for
// merge, whose candidates come from other searches.
void require_passable_filters(const Config& config);

}  // namespace beamsift::config
