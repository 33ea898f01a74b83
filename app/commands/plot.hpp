#pragma once

// What `plot` and `plot --cadence` share.

#include "app/commands/commands.hpp"

namespace beamsift::app {

// Writes plots/NAME.png in the output folder, and prints its path. Throws std::system_error.
void save_plot(const std::filesystem::path& directory, const std::string& name, std::string_view png);

}  // namespace beamsift::app
