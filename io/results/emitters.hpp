#pragma once

// Groups an output folder's candidates into the emitters that recur, which users call sources. In the code, a
// Source is where samples are read from. docs/sources.md gives the rules and the fields.

#include "io/results/listing.hpp"

namespace beamsift::io {

// Returns a record for each emitter that appears twice or more, or that a catalogue names: those of pulses
// first, then tones on one target, then interference, and each by falling count. It reads the whole log, and
// a stop ends it early with no result.
std::vector<Json> find_emitters(const std::filesystem::path& directory, const CandidateFilter& filter,
                                LateFields& late, const std::stop_token& stop = {});

}  // namespace beamsift::io
