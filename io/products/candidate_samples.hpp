#pragma once

// Opens the samples in which a logged candidate was found, for plots and exports. `directory` is the output
// folder.

#include "io/logs/logged_observation.hpp"
#include "pipeline/core/source.hpp"

namespace beamsift::io {

// Opens the cut-out of the candidate with that id, or returns null if it has none.
std::unique_ptr<Source> open_cutout(const std::filesystem::path& directory, const std::string& id);

struct CandidateSamples {
  std::vector<std::filesystem::path> files;  // that `source` reads, in order of time
  std::shared_ptr<Source> source;
};

// Opens the files of one beam of the observation that has that record. `beam_index` is an index into its
// beams. Throws InputError with the cause, unless they are still there and hold what was searched.
CandidateSamples open_input(const std::filesystem::path& directory, const Json& record, Index beam_index);

// A cut-out is quicker to read. The input has every spectrum, which a large cut-out does not.
enum class TryFirst { cutout, input };

// Opens the cut-out of the candidate's signal or the input of its best beam, whichever can be had. Throws
// InputError with the cause if neither can.
CandidateSamples open_samples(const std::filesystem::path& directory, const LoggedObservation& observation,
                              const Candidate& candidate, TryFirst first = TryFirst::cutout);
// The same for an observation of files, but never from a cut-out.
CandidateSamples open_input(const std::filesystem::path& directory, const LoggedObservation& observation,
                            const Candidate& candidate);

}  // namespace beamsift::io
