#pragma once

// What `candidates` and `plot` do with seticore's files. Each returns the exit status.

#include "app/commands/commands.hpp"

namespace beamsift::app {

// `candidates --format hits` or `stamps`.
int export_for_seticore(const CandidatesOptions& options);
// `candidates` and `plot`, when their `directory` is a .hits file.
int list_hits(const config::Config& config, CandidatesOptions options);
int plot_hits(const config::Config& config, PlotOptions options);

}  // namespace beamsift::app
