#pragma once

// Checks that a configuration can be served, before anything is opened. `serve`, `serve --check` and a reload
// all make these checks.

#include "config/config.hpp"
#include "pipeline/device/backend.hpp"

namespace beamsift::app {

// Throws UsageError, with the cause, for a configuration that no daemon could serve: it has no input, uses a
// port twice, names a file where a folder is needed, or would search its own products. This call creates
// nothing and binds no port.
void require_servable(const config::Config& config);

// Plans the search of each SPEAD input, whose shape the configuration gives before any data come. Each such
// input keeps its memory for good, so they are planned together. Returns lines of text for each entry of
// `inputs`, and no lines for the inputs of other kinds.
//
// Throws UsageError if the settings allow no plan. Throws MemoryError instead if they would allow one on a
// GPU with more free memory, since whatever holds that memory may give it back.
std::vector<std::vector<std::string>> describe_spead_inputs(const std::vector<InputSettings>& inputs,
                                                            const SearchSettings& search,
                                                            const BufferSettings& buffer,
                                                            const BackendLimits& limits);

}  // namespace beamsift::app
