#pragma once

// What `plot`, `plot --cadence` and the page share.

#include "app/commands/commands.hpp"

namespace beamsift::app {

// Writes NAME.png in the folder for plots, and prints its path. Throws std::system_error.
void save_plot(const PlotOptions& options, const std::string& name, std::string_view png);

// Returns the picture of the signal that the tone belongs to, in all the scans of its cadence. It works on
// one thread of the CPU. Throws UsageError with the cause if the tone is in no ON scan of a cadence.
std::string plot_cadence_of(const Candidate& tone, CadenceOptions options);

}  // namespace beamsift::app
