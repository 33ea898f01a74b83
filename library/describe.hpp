#pragma once

#include <string>
#include <vector>

#include "pipeline/graph/plan.hpp"

namespace beamsift::app {

// What will be searched, with what assumptions and in how much memory; one line each.
std::vector<std::string> describe(const Plan& plan, const MemoryPlan& memory);

// What may keep the search from giving what its user expects.
std::vector<std::string> cautions(const Plan& plan);

}  // namespace beamsift::app
