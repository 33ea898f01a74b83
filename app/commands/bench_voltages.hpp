#pragma once

// The workload of `beamsift bench` that forms beams from voltages, and searches them.

#include "app/commands/commands.hpp"
#include "io/logs/field_records.hpp"
#include "library/machine.hpp"

namespace beamsift::app {

constexpr std::string_view kBeamformWorkload = "beamform-meerkat";

// Runs it, and returns the record that --json prints.
io::Json measure_beamforming(const config::Config& config, const BenchOptions& options, Machine& machine);
// That record in words.
std::string beamforming_text(const io::Json& result);

}  // namespace beamsift::app
