#pragma once

#include <string>
#include <vector>

#include "io/input_settings.hpp"
#include "pipeline/device/backend.hpp"

namespace beamsift::app {

// A SPEAD input's shape is known before its data, and so is its plan. Each keeps its memory, so they are
// planned together. Returns lines of text for each input, with none for those of other kinds.
//
// Throws UsageError if the settings allow no plan. Throws MemoryError if they would on a GPU with more memory
// free, since whatever holds that may give it back.
std::vector<std::vector<std::string>> describe_spead_inputs(const std::vector<InputSettings>& inputs,
                                                            const SearchSettings& search,
                                                            const BufferSettings& buffer,
                                                            const BackendLimits& limits);

}  // namespace beamsift::app
