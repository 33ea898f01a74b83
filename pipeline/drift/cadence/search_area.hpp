#pragma once

// Turns the forecast of a signal into grids of trial tracks for one window of a scan, and says which S/N
// among them counts as a detection.

#include <span>
#include <vector>

#include "pipeline/drift/cadence/trajectory.hpp"
#include "pipeline/drift/fit/trials.hpp"
#include "pipeline/drift/plan.hpp"
#include "pipeline/drift/track.hpp"

namespace beamsift {

// A grid of trials over a whole window. Its anchor is `channel` of the band, since no plane has been chosen
// yet.
struct BandGrid {
  Index channel;
  TrialGrid grid;
  bool wants_noise = false;  // whether its fit is to have the raw noise
};

// The best trial of a BandGrid. Its S/N is the steady_snr().
struct GridFit {
  Track track;
  double snr = 0;
  double valid_fraction = 0;
  double noise = 0;  // of the raw samples along the grid's central track, if that was asked for
};

// The tracks on which a forecast signal may lie in one window of a scan, in that scan's channels and spectra.
class SearchArea {
 public:
  // The forecast is for the middle of the window.
  SearchArea(const Scan& scan, const Fix& forecast, double width_hz);

  // Whether the forecast leaves so much room that whatever is found there may be another signal.
  bool too_vague() const;
  // Whether every trial lies wholly outside the band.
  bool misses(Range band) const;
  bool centred_in(Range band) const { return band.contains(std::llround(track_.middle)); }

  // Appends grids of one trial each, which measure how much of the area has data. The first is the forecast's
  // own track. With `every_path` they are narrow lanes, so that no track can hide in a small gap.
  void add_cover_grids(const DriftPlan& plan, bool every_path, std::vector<BandGrid>& grids) const;
  // Appends the grids that cover the forecast's error, in parts that are small enough for the plan's strips.
  void add_grids(const DriftPlan& plan, std::vector<BandGrid>& grids) const;

 private:
  BandGrid grid_at(const DriftPlan& plan, double middle, TrialAxis middles, TrialAxis rates,
                   std::initializer_list<double> widths) const;

  Track track_;
  Index rows_;
  double middle_error_;
  double rate_error_;
  double middle_step_;
  double rate_step_;
};

// The S/N of a track from its sums in each spectrum, with no spectrum counted for much more than the median
// one. So a bright sample, or what is left of a crossing signal, does not pass for a tone.
double steady_snr(std::span<const TrialSums> rows);

// The S/N that chi-squared noise of these degrees of freedom exceeds with that probability.
double detection_threshold(double degrees, double chance);

}  // namespace beamsift
