#pragma once

// What an output folder's searches amount to, also where they found nothing: the time on each target, the
// share of test signals that were found, and the limits that follow. docs/summary.md gives the fields.

#include "io/logs/logged_observation.hpp"

namespace beamsift::io {

// Returns a record for each target, kind of search and band, among the observations that have ended and that
// the filter admits. Those that failed before they had a plan are counted in a record of their own, with no
// kind. `sefd_jy` takes the place of what the searches were given.
std::vector<Json> summarise(const std::filesystem::path& directory, const CandidateFilter& filter,
                            std::optional<double> sefd_jy);

}  // namespace beamsift::io
