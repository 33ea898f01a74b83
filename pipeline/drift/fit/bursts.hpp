#pragma once

// Whether a track only strings together bursts that have nothing to do with each other, as those of a
// transmitter that hops in frequency. Any two bursts lie on some track, and among many so do three. So the
// brightest bursts are no evidence for the sky. That must come from the other spectra: from more bursts that
// lie exactly on the track, or from faint power between them.

#include "pipeline/drift/engine.hpp"

namespace beamsift {

// The test of one hit. The plan and the hit must outlive it.
class BurstTest {
 public:
  // `rows` are the hit's sums in each spectrum of the window.
  BurstTest(const DriftPlan& plan, const Hit& hit, std::span<const TrialSums> rows);

  // The samples that judge() needs: one spectrum around each burst, in channels of the band. There are none
  // if the signal plainly lasts.
  const std::vector<Region>& regions() const { return regions_; }

  struct Result {
    // The chi-squared that a lasting signal gains over separate bursts, less its cost. It is infinite if the
    // signal plainly lasts.
    double evidence = INFINITY;
    std::vector<Hit> bursts;  // where each is, with no S/N yet
  };
  Result judge(std::span<const Snippet> samples) const;

 private:
  const DriftPlan& plan_;
  const Hit& hit_;
  double between_ = 0;  // the evidence of the spectra that have no burst
  std::vector<Region> regions_;
  std::vector<double> amplitudes_;  // of the bursts in the track's box
};

}  // namespace beamsift
