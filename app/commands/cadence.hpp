#pragma once

#include "app/commands/commands.hpp"
#include "pipeline/drift/cadence/follow.hpp"

namespace beamsift::app {

// One cadence of an output folder, with its signals measured in all its scans.
struct JudgedCadence {
  Index number;
  const Cadence& scans;
  std::span<const ScanSamples> samples;
  std::vector<FollowedSignal> signals;
};

// Returns the exit status.
int for_each_cadence(const config::Config& config, const CadenceOptions& options,
                     const std::function<void(const JudgedCadence&)>& visit);

std::string describe(Judgement judgement);

}  // namespace beamsift::app
