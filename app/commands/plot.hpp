#pragma once

#include "app/commands/commands.hpp"

namespace beamsift::app {

// Writes plots/NAME.png, and prints its path.
void save_plot(const std::filesystem::path& directory, const std::string& name, std::string_view png);

}  // namespace beamsift::app
