#pragma once

// The core of `beamsift cadence`. It follows each candidate of the ON scans into all other scans: first
// through the logged tones, and then by measuring the samples where the signal should be.

#include <span>
#include <string>
#include <vector>

#include "pipeline/beams/field.hpp"
#include "pipeline/core/source.hpp"
#include "pipeline/drift/cadence/signal.hpp"
#include "pipeline/drift/kind.hpp"

namespace beamsift {

// A scan's reopened inputs. It does not own the sources.
struct ScanSamples {
  Header header;
  BeamField field{1};
  std::vector<Source*> beams;  // empty if the scan cannot be read; null for a beam that was not searched
  std::string_view why;        // the reading's reason if the scan cannot be read; static text
  std::string fault;           // the message for the user if anything was wrong with the inputs
};

// Finds the signals of a cadence's ON scans, and gives each a reading in every scan. Only a rejected signal
// may be left with pending readings. `samples` has one entry for each scan. An input that fails while it is
// read is noted there, and does not throw. The result points into `scans`.
std::vector<FollowedSignal> follow_signals(const Cadence& scans, std::span<ScanSamples> samples,
                                           const EventRules& rules, Backend& backend,
                                           KernelMakers<DriftKernels> kernels, ThreadPool& pool);

}  // namespace beamsift
