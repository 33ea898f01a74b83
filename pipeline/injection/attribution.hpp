#pragma once

// Tells whether a test signal caused a candidate. A wrong yes would hide a real signal, and a wrong no would
// raise a false alert.

#include <optional>
#include <span>

#include "pipeline/injection/injected_signal.hpp"

namespace beamsift {

// An injection that may have caused a candidate.
struct Suspect {
  const InjectedSignal* signal = nullptr;
  bool has_candidate = false;  // whether it has caused another already; for a tone, in the same window
};

// Returns the place in `suspects` of the one that caused the candidate, if any did. The candidate must lie on
// that signal's track, show only in its beam, and be no brighter than test signals could make it. `threshold`
// is the search's, in S/N.
std::optional<std::size_t> find_cause(const Candidate& candidate, std::span<const Suspect> suspects,
                                      double threshold);

}  // namespace beamsift
