#pragma once

#include "io/logs/field_records.hpp"
#include "pipeline/graph/outcome.hpp"

namespace beamsift::io {

// Returns the `removed` of an observation's record (docs/logs.md), which is null if cleaning removed nothing.
// `searched` is the spectra that the search went through, in that many beams.
Json removal_record(const Outcome& outcome, const Header& header, Index beams, Range searched);

}  // namespace beamsift::io
