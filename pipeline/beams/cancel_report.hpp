#pragma once

// What the canceller did, for the observation's record. docs/beams.md defines the logged fields.

#include <algorithm>
#include <set>

#include "pipeline/core/range.hpp"

namespace beamsift {

// The counts are of pairs of a beam and a patch. The reports of different stretches of data add up.
struct CancelReport {
  Index patches = 0;     // all that the canceller was given
  Index cancelled = 0;   // those from which a prediction was subtracted
  Index singular = 0;    // those left unchanged because their weights could not be solved for
  double most_gain = 1;  // the largest factor by which cancelling can have raised a signal's S/N
  // References that had no data, and beams that copy a reference. Either would make the systems for the
  // weights singular, so such references are left out of them.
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
