#pragma once

// The flags that belong to one command, and stand for no setting.

#include "app/flags.hpp"

namespace beamsift::app {

void add_cadence_options(CLI::App& command, CadenceOptions& options);
void add_send_options(CLI::App& command, SendOptions& options);
void add_simulate_options(CLI::App& command, SimulateOptions& options);
void add_bench_options(CLI::App& command, BenchOptions& options);

}  // namespace beamsift::app
