#pragma once

#include <string>
#include <vector>

#include "pipeline/backend/backend.hpp"
#include "pipeline/data/input_settings.hpp"

namespace beamsift::app {

// A SPEAD input's shape is known before its data, and so is its plan. Throws UsageError if it has none.
std::vector<std::string> describe_spead(const SpeadSettings& input, const SearchSettings& search,
                                        const BufferSettings& buffer, const BackendLimits& limits);

}  // namespace beamsift::app
