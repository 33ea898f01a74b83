#pragma once

#include "io/logs/logged_observation.hpp"
#include "pipeline/core/source.hpp"

namespace beamsift::io {

// A line's cut-out, or null if it has none.
std::unique_ptr<Source> open_cutout(const std::filesystem::path& directory, const std::string& id);

struct CandidateSamples {
  std::vector<std::filesystem::path> files;
  std::shared_ptr<Source> source;
};

// A line's cut-out, or else its beam's input if that is still there. Throws InputError with the cause.
CandidateSamples open_samples(const std::filesystem::path& directory, const LoggedObservation& observation,
                              const Candidate& candidate);

}  // namespace beamsift::io
