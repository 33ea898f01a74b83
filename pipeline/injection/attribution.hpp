#pragma once

#include <optional>
#include <span>

#include "pipeline/injection/injected_signal.hpp"

namespace beamsift {

// An injection that may have caused a line.
struct Suspect {
  const InjectedSignal* signal = nullptr;
  bool has_line = false;  // already; for a tone, in the same window
};

// Which of them caused the line, if any did. It must lie on that one's track, in its beam alone, and be no
// brighter than injections could make it. `threshold` is the search's.
std::optional<std::size_t> find_cause(const Candidate& line, std::span<const Suspect> suspects,
                                      double threshold);

}  // namespace beamsift
