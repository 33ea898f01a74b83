#pragma once

#include <span>
#include <vector>

#include "pipeline/drift/cadence/trajectory.hpp"
#include "pipeline/drift/fit/trials.hpp"
#include "pipeline/drift/plan.hpp"
#include "pipeline/drift/track.hpp"

namespace beamsift {

// A grid of trials over a whole window, whose anchor is a channel of the band.
struct BandGrid {
  Index channel;
  TrialGrid grid;
};

// A grid's best trial.
struct GridFit {
  Track track;
  double snr = 0;
  double valid_fraction = 0;
};

// Where to look for a signal in one window of a scan, in its channels and spectra.
class SearchArea {
 public:
  // The forecast is for the middle of the window.
  SearchArea(const Scan& scan, const Fix& forecast, double width_hz);

  // The forecast leaves so much room that whatever is found there may be another signal.
  bool too_vague() const;
  // No part of any trial lies inside the band.
  bool misses(Range band) const;
  bool centred_in(Range band) const { return band.contains(std::llround(track_.middle)); }

  // The first kCoverGrids only tell how much of the track has data. The rest cover the forecast's
  // error, in pieces that fit the plan's strips.
  static constexpr Index kCoverGrids = 2;
  void add_grids(const DriftPlan& plan, std::vector<BandGrid>& grids) const;

 private:
  Track track_;
  Index rows_;
  double middle_error_;
  double rate_error_;
  double middle_step_;
  double rate_step_;
};

// The S/N of a track, with no spectrum counted for much more than the typical one. So a bright sample, or
// what is left of a crossing signal, does not pass for a tone.
double steady_snr(std::span<const TrialSums> rows);

// The S/N that noise of these degrees of freedom passes with that chance.
double detection_threshold(double degrees, double chance);

}  // namespace beamsift
