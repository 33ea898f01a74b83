#pragma once

// What injection adds to the logs and the status. docs/injection.md is the reference for its fields.

#include "io/logs/records.hpp"
#include "pipeline/injection/completeness.hpp"

namespace beamsift::io {

// The keys `injections`, `recovered_fraction` and `recovered_snr_ratio`.
Json tally_record(const Tally& tally);
// Those, and the table as `completeness`.
Json completeness_record(const Completeness& completeness);
// Those, with the rate that an observation got and the settings.
Json injection_record(const Completeness& completeness, double per_hour, SearchSettings settings);

}  // namespace beamsift::io
