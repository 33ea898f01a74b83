#pragma once

// A header that gives the wrong direction of the band makes every burst sweep upwards. The pulse search then
// sees only short pieces of a bright one, and logs them as interference of low DM in part of the band. If the
// sweep is short, cleaning takes it out as an impulse. This follows both kinds both ways across the band, on
// the host.

#include "pipeline/graph/search.hpp"

namespace beamsift {

class SidebandCheck final : public Reviewer {
 public:
  explicit SidebandCheck(const Header& header) : header_(header) {}

  // Keeps the strongest few of the candidates that could be such pieces.
  void note(const std::vector<Candidate>& candidates) override;
  std::string warning(const std::vector<Source*>& beams, const Outcome& outcome,
                      ThreadPool& pool) const override;

 private:
  // The times, in seconds, of those that belong to a burst that sweeps upwards. `beams` may have nulls. If
  // anything was `cleaned`, the first seconds of the first beam are looked through for impulses too.
  std::vector<double> upward_sweeps(const std::vector<Source*>& beams, bool cleaned, ThreadPool& pool) const;

  const Header& header_;
  std::vector<Candidate> pieces_;
};

}  // namespace beamsift
