#pragma once

// Turns what cleaning measured into its part of a block's Findings.

#include "pipeline/pulse/cleaning/cleaner.hpp"

namespace beamsift {

// Adds to `findings` what cleaning left of one beam's chunk: the counts of samples, the restless channels
// and dropouts, and the holes, which are stretches with no data other than masks and known gaps.
void report_beam(const PulsePlan& plan, const ChunkInput& input, std::span<const int> tallies,
                 std::span<const ChannelUse> uses, CommonMode mode, Findings& findings);

}  // namespace beamsift
