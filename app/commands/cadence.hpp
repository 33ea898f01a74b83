#pragma once

// What `beamsift cadence` and `beamsift plot --cadence` share: finding the cadences of an output folder, and
// following their signals.

#include "app/commands/commands.hpp"
#include "pipeline/drift/cadence/follow.hpp"

namespace beamsift::app {

// One cadence of an output folder, with its signals measured in all its scans.
struct JudgedCadence {
  Index number;  // from 1
  const Cadence& scans;
  std::span<const ScanSamples> samples;
  std::vector<FollowedSignal> signals;  // strongest first
};

// Calls `visit` for each cadence in turn. The cadence and its sources last only for that call. Returns the
// exit status, which is a failure if any scan's input or candidates could not be read. Throws UsageError if
// the folder has no cadence, or if the options do not fit its scans.
int for_each_cadence(const config::Config& config, const CadenceOptions& options,
                     const std::function<void(const JudgedCadence&)>& visit);

// The verdict and its reason, as "event: seen only in ON scans".
std::string describe(Judgement judgement);

}  // namespace beamsift::app
