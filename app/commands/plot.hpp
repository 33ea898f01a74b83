#pragma once

// What `plot` and `plot --cadence` share.

#include "app/commands/commands.hpp"

namespace beamsift::app {

// Writes NAME.png in the folder for plots, and prints its path. Throws std::system_error.
void save_plot(const PlotOptions& options, const std::string& name, std::string_view png);

}  // namespace beamsift::app
