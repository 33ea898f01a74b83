#pragma once

#include "app/commands/commands.hpp"
#include "pipeline/drift/cadence/signal.hpp"

namespace beamsift::app {

// Judges the signals of the cadence with this number. Prints the events, strongest first, and logs how
// many signals were rejected for each reason.
void report_cadence(Index number, const Cadence& scans, std::vector<FollowedSignal> signals,
                    const CadenceOptions& options);

// Its verdict and the reason.
std::string describe(Judgement judgement);

}  // namespace beamsift::app
