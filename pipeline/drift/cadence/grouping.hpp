#pragma once

#include <span>
#include <string>
#include <vector>

#include "pipeline/drift/cadence/scan.hpp"

namespace beamsift {

// Divides scans into cadences: by band, at long breaks, and then into runs of `length`, or if that is 0
// where the source names move to a new target. Throws UsageError, with the cause, if that is ambiguous.
std::vector<Cadence> group_scans(std::vector<Scan> scans, Index length);

// Their number, band and first input, for a message.
std::string span_text(std::span<const Scan> scans);

}  // namespace beamsift
