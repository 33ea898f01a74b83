#pragma once

#include <span>
#include <string>
#include <vector>

#include "pipeline/beams/field.hpp"
#include "pipeline/core/source.hpp"
#include "pipeline/drift/cadence/signal.hpp"
#include "pipeline/drift/kind.hpp"

namespace beamsift {

// A scan's reopened inputs.
struct ScanSamples {
  Header header;
  BeamField field{1};
  std::vector<Source*> beams;  // null for one that was not searched either; empty if the scan cannot be read
  std::string_view why;        // if it cannot; static text
  std::string fault;           // set if reading them fails
};

// Finds the signals of a cadence's ON scans, and reads each in the other scans. Only a rejected signal
// may be left with pending readings.
std::vector<FollowedSignal> follow_signals(const Cadence& scans, std::span<ScanSamples> samples,
                                           const EventRules& rules, Backend& backend,
                                           KernelMakers<DriftKernels> kernels, ThreadPool& pool);

}  // namespace beamsift
