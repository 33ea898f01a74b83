#pragma once

#include <filesystem>
#include <vector>

#include "pipeline/drift/cadence/scan.hpp"

namespace beamsift::io {

// The drift observations that have ended in an output folder, with their lines. Data that were searched
// more than once give their latest search. A file that could not even be opened gives a scan that is not
// opened(). Throws UsageError if the folder has no logs.
std::vector<Scan> read_scans(const std::filesystem::path& directory);

}  // namespace beamsift::io
