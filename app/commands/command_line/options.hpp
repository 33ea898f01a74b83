#pragma once

// The flags that belong to one command, and stand for no setting.

#include "app/commands/command_line/flags.hpp"

namespace beamsift::app {

void add_cadence_options(CLI::App& command, CadenceOptions& options);
void add_candidates_options(CLI::App& command, CandidatesOptions& options);
void add_plot_options(CLI::App& command, PlotOptions& options, CadenceOptions& cadence);
void add_view_options(CLI::App& command, std::filesystem::path& directory, Address& address);
void add_http_host_option(CLI::App& command, std::vector<std::string>& hosts);
void add_shard_option(CLI::App& command, std::optional<Shard>& shard);
void add_send_options(CLI::App& command, SendOptions& options);
void add_simulate_options(CLI::App& command, SimulateOptions& options);
void add_bench_options(CLI::App& command, BenchOptions& options);

}  // namespace beamsift::app
