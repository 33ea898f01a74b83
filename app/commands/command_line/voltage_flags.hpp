#pragma once

// The flags with which `simulate` writes voltages.

#include "app/commands/command_line/flags.hpp"
#include "app/commands/commands.hpp"

namespace beamsift::app {

// Adds them to the command, which must have its other flags already. Returns a check to call after parsing,
// which throws UsageError unless the flags that were given suit the files. Both arguments must outlive it.
std::function<void(const Paths&)> add_voltage_flags(CLI::App& command, SimulateOptions& options);

}  // namespace beamsift::app
