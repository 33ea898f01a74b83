#pragma once

// Scores a search of simulated data against the signals that were put in. `beamsift bench` and the tests use
// it to measure sensitivity.

#include <span>

#include "pipeline/core/candidate.hpp"
#include "pipeline/drift/signal/scene.hpp"
#include "pipeline/pulse/signal/scene.hpp"

namespace beamsift {

// Whether the candidate's track stays on the tone's, from the start of its window to the end. The candidate
// must be from the drift search.
bool matches(const Header& header, const Tone& tone, const Candidate& candidate);
// Whether the candidate arrives when the pulse does, across the part of the band that they share. The
// candidate must be from the pulse search.
bool matches(const Header& header, const DispersedPulse& pulse, const Candidate& candidate);

struct Recovery {
  Index injected = 0;        // the simulated signals of all beams
  Index found = 0;           // the signals that a candidate matches, whatever its verdict
  Index vetoed = 0;          // the found signals whose verdict is `rfi`
  std::vector<double> kept;  // the reported S/N over the ideal S/N of each found signal, in rising order
  double mean_kept = 0;
  // The candidates, of any verdict, that stand for no signal: noise, ghosts, and second candidates of one
  // signal.
  Index other_records = 0;
  Index other_candidates = 0;  // how many of those have the verdict `candidate`

  double fifth_percentile_kept() const { return kept.empty() ? 0 : kept[kept.size() / 20]; }
};

// Scores a search against its scenes, one for each beam. Within a beam, a candidate stands for one signal at
// most. A drift search must have had only one window.
Recovery score(std::span<const Scene> scenes, std::span<const Candidate> candidates);
Recovery score(std::span<const PulseScene> scenes, std::span<const Candidate> candidates);

}  // namespace beamsift
