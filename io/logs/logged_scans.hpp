#pragma once

// Reads the logs of an output folder as the scans that `beamsift cadence` compares.

#include <filesystem>
#include <vector>

#include "pipeline/drift/cadence/scan.hpp"

namespace beamsift::io {

// Returns the drift-search observations that have a record in the folder, each with its candidates. Data that
// were searched more than once give their latest search. A file that could not even be opened gives a scan
// that is not opened(). A daemon may be writing to the folder meanwhile. Throws UsageError if the folder has
// no logs.
std::vector<Scan> read_scans(const std::filesystem::path& directory);

}  // namespace beamsift::io
