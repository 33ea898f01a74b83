#pragma once

#include <span>

#include "pipeline/core/candidate.hpp"
#include "pipeline/drift/signal/scene.hpp"
#include "pipeline/pulse/signal/scene.hpp"

namespace beamsift {

// Whether the line's track stays on the tone's, from the start of its window to the end.
bool matches(const Header& header, const Tone& tone, const Candidate& line);
// Whether the line's track stays on the pulse's, across the channels that they share.
bool matches(const Header& header, const DispersedPulse& pulse, const Candidate& line);

struct Recovery {
  Index injected = 0;
  Index found = 0;
  Index vetoed = 0;          // of those found
  std::vector<double> kept;  // reported over ideal S/N, of those found, rising
  double mean_kept = 0;
  Index other_lines = 0;       // noise, ghosts and second lines of one signal
  Index other_candidates = 0;  // of those

  double fifth_percentile_kept() const { return kept.empty() ? 0 : kept[kept.size() / 20]; }
};

// Scores a search against its scenes, one per beam. A drift search must have had one window.
Recovery score(std::span<const Scene> scenes, std::span<const Candidate> lines);
Recovery score(std::span<const PulseScene> scenes, std::span<const Candidate> lines);

}  // namespace beamsift
