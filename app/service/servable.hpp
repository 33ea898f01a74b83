#pragma once

#include "config/config.hpp"

namespace beamsift::app {

// Throws UsageError, with the cause, for a configuration that no daemon could serve: one with no input, with
// a port twice, with a file where a folder is needed, or that would search its own products. `serve`,
// `--check` and a reload all ask this. It opens and creates nothing.
void require_servable(const config::Config& config);

}  // namespace beamsift::app
