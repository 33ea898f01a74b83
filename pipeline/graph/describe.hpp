#pragma once

// A planned search, in sentences for the user.

#include "pipeline/graph/search.hpp"

namespace beamsift {

// What will be searched, and in how much memory.
std::vector<std::string> describe(const Search& search, const MemoryPlan& memory);
// What may go wrong with these data and settings.
std::vector<std::string> cautions(const Search& search);

}  // namespace beamsift
