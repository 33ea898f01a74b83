#pragma once

#include <algorithm>
#include <set>

#include "pipeline/core/range.hpp"

namespace beamsift {

// What the canceller did.
struct CancelReport {
  Index patches = 0;  // of all beams
  Index cancelled = 0;
  Index singular = 0;
  double most_gain = 1;  // in any signal's S/N
  // Beams that would have made systems singular, and were left out of them.
  std::set<Index> dead;
  std::set<Index> identical;

  double cancelled_fraction() const {
    return static_cast<double>(cancelled) / static_cast<double>(std::max<Index>(patches, 1));
  }
  CancelReport& operator+=(const CancelReport& other) {
    patches += other.patches;
    cancelled += other.cancelled;
    singular += other.singular;
    most_gain = std::max(most_gain, other.most_gain);
    dead.insert(other.dead.begin(), other.dead.end());
    identical.insert(other.identical.begin(), other.identical.end());
    return *this;
  }
};

}  // namespace beamsift
