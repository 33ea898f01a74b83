#pragma once

// The fit of one track: a climb over ever finer grids of trials. tests/search/reference.cpp checks its
// result: a fit reaches 98% of a brute force's S/N.

#include <vector>

#include "pipeline/drift/engine.hpp"

namespace beamsift {

// A grid whose only trial is the track, on those rows.
TrialGrid grid_on(const DriftEngine& engine, const Track& track, Range rows);

// The search for one best trial. It makes a grid, is told the grid's best trial, and makes the next grid
// around that. The grid moves while the best trial is on its edge, and otherwise becomes finer.
class Climb {
 public:
  enum class Rate { fitted, zero };

  // The first grid covers the first pass's error, which is about 1.5 columns of `stride` channels, and widths
  // from 1 to 4 such columns.
  Climb(const DriftEngine& engine, const Track& start, Range rows, float stride, Rate rate);
  // A climb from a fitted track, whose first grid suits the track's width.
  Climb(const DriftEngine& engine, const Track& start, Range rows, Rate rate);

  const TrialGrid& grid() const { return grid_; }
  // The best track so far.
  const Hit& hit() const { return hit_; }

  // Takes the grid's best trial, and makes the next grid. False once there is no more to gain.
  bool advance(const Fit& fit);

 private:
  void set_widths(float centre);
  void record(const Trial& best, const Fit& fit);

  const DriftPlan* plan_;
  Index first_channel_;
  Rate rate_;
  float width_ratio_ = 1.41421356F;  // between neighbouring widths of the grid
  TrialGrid grid_{};
  Hit hit_;
};

// Takes all climbs to their ends. The grids of each pass go to the device together.
void finish_climbs(DriftEngine& engine, std::vector<Climb>& climbs);

}  // namespace beamsift
