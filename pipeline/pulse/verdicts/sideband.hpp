#pragma once

// A header that gives the wrong direction of the band makes every burst sweep upwards. The pulse search then
// sees only short pieces of a bright one, and logs them as interference of low DM in part of the band. If the
// sweep is short, cleaning takes it out as an impulse. This follows both kinds both ways across the band, on
// the host.

#include <vector>

#include "pipeline/core/candidate.hpp"
#include "pipeline/core/source.hpp"

namespace beamsift {

class SidebandCheck {
 public:
  // Keeps the strongest few of the candidates that could be such pieces.
  void note(const Header& header, const std::vector<Candidate>& candidates);
  // The times, in seconds, of those that belong to a burst that sweeps upwards. `beams` may have nulls. If
  // anything was `cleaned`, the first seconds of the first beam are looked through for impulses too.
  std::vector<double> upward_sweeps(const std::vector<Source*>& beams, bool cleaned, ThreadPool& pool) const;

 private:
  std::vector<Candidate> pieces_;
};

}  // namespace beamsift
