#pragma once

#include <span>

#include "pipeline/data/candidate.hpp"
#include "pipeline/simulation/scene.hpp"

namespace beamsift {

// Whether the line's track stays on the tone's, from the start of its window to the end.
bool matches(const Header& header, const Tone& tone, const Candidate& line);

struct Recovery {
  Index injected = 0;
  Index found = 0;
  double mean_kept = 0;   // reported over ideal S/N, of those found
  Index other_lines = 0;  // noise, ghosts and second lines of one tone
};

// Scores a search of one window against its scenes, one per beam.
Recovery score(std::span<const Scene> scenes, std::span<const Candidate> lines);

}  // namespace beamsift
