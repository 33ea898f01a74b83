#pragma once

// Tiles: the stretches of the band that the drift search takes at a time, so that its memory does not grow
// with the band.

#include "pipeline/drift/plan.hpp"
#include "pipeline/samples/plane.hpp"

namespace beamsift {

// One tile, with the surroundings that make its result independent of where the band was cut. All ranges are
// channels by rising frequency. A track is placed by its middle, its channel halfway through the window.
//
//   loaded      |------------------------------------------|  read into the buffer
//   calibrated       |--------------------------------|       what the searched tracks cross
//   searched             |------------------------|           middles that can affect owned tracks
//   owned                    |----------------|               middles that this tile reports
//   core                       |------------|                 the cores divide the band
//
// Neighbouring tiles both own the tracks close to their seam, in case they fit one differently, and the
// sifter keeps one of the two. At the band's ends, `owned` and `searched` go on to tracks that are partly
// outside it.
struct Tile {
  // Tile number `index`, where each core has `core_channels` and the first starts at `plan.covered`.
  Tile(const DriftPlan& plan, Index core_channels, Index index);

  // Views `samples` as one window of this tile. Column 0 is channel `plane.begin`.
  Plane plane_at(float* samples, const DriftPlan& plan) const {
    return {samples, plan.tree.spectra, static_cast<int>(plane.size())};
  }

  Range core;
  Range owned;
  Range searched;
  Range calibrated;
  Range support;  // what calibration measures; `loaded` adds enough to recognise padding at its ends
  Range loaded;
  Range plane;  // `loaded`, rounded outwards to whole zones
};

// Upper bounds, in channels, on the ranges of all tiles of one core size. Arrays are sized by these.
struct TileWidths {
  TileWidths(const DriftPlan& plan, Index core_channels);

  Index loaded;
  Index plane;
  Index gathered;  // the searched zones and their margins
};

}  // namespace beamsift
