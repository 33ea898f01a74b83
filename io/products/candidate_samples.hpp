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

// Opens the cut-out of the candidate's signal, or else the input of its best beam, if that is still there and
// holds what was searched. Throws InputError with the cause otherwise.
CandidateSamples open_samples(const std::filesystem::path& directory, const LoggedObservation& observation,
                              const Candidate& candidate);
// The same for an observation of files, but never from a cut-out.
CandidateSamples open_input(const std::filesystem::path& directory, const LoggedObservation& observation,
                            const Candidate& candidate);

}  // namespace beamsift::io
