#pragma once

// What the logged lines alone say about signals.

#include "pipeline/drift/cadence/signal.hpp"

namespace beamsift {

// Gathers the ON scans' lines into signals, strongest first. Each candidate line is in exactly one.
std::vector<FollowedSignal> link_lines(const Cadence& scans);

// Joins signals that were not seen in each other's scans, but lie on one smooth curve. The ON readings in
// which a joined signal was not seen are pending again.
void join_curves(const Cadence& scans, std::vector<FollowedSignal>& signals);

// Takes the signal's reading in that scan from a line on its track, if there is one.
void find_logged(const Cadence& scans, Index scan, FollowedSignal& signal);

}  // namespace beamsift
