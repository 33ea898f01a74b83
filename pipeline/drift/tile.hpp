#pragma once

#include "pipeline/drift/plan.hpp"
#include "pipeline/samples/plane.hpp"

namespace beamsift {

// A stretch of the band and the surroundings that make its result independent of where it was cut.
//
//   loaded      |------------------------------------------|  read into the buffer
//   calibrated       |--------------------------------|       what the searched tracks cross
//   searched             |------------------------|           middles that can affect owned ones
//   owned                    |----------------|               middles that this tile reports
//   core                       |------------|                 cores divide the band
//
// At the band's ends, `owned` and `searched` go on to tracks that are partly outside it.
struct Tile {
  Tile(const DriftPlan& plan, Index core_channels, Index index);

  Plane plane_at(float* samples, const DriftPlan& plan) const {
    return {samples, plan.tree.spectra, static_cast<int>(plane.size())};
  }

  Range core;
  Range owned;
  Range searched;
  Range calibrated;
  Range support;  // what the calibration measures: `loaded`, less enough to tell padding at its ends
  Range loaded;
  Range plane;  // `loaded`, out to whole zones
};

// Bounds on all tiles of one core size.
struct TileWidths {
  TileWidths(const DriftPlan& plan, Index core_channels);

  Index loaded;
  Index plane;
  Index gathered;  // the searched zones and their margins
};

}  // namespace beamsift
