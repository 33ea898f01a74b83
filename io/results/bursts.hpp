#pragma once

// Measures a logged pulse on its samples. docs/bursts.md gives the methods and the fields.

#include "io/logs/logged_observation.hpp"
#include "pipeline/burst/dedispersed.hpp"

namespace beamsift::io {

// Returns the pulse's cut-out without its masked channels, dedispersed at `dm` or else at its own. `source`
// holds its samples. Throws InputError if it is no pulse, or if none can be read.
DedispersedCutout dedispersed_cutout(Source& source, const SearchFrame& observation,
                                     const Candidate& candidate, std::optional<double> dm = {});

// Returns the record of its structure's DM and its scattering. Throws InputError if it has too little noise
// around it.
Json burst_record(const DedispersedCutout& cutout, const Candidate& candidate);

// Writes the cut-out as a SIGPROC file of floats, whose `refdm` says what was taken out. A missing sample
// gets its channel's mean. Throws std::system_error.
void write_dedispersed(const std::filesystem::path& path, DedispersedCutout cutout);

}  // namespace beamsift::io
