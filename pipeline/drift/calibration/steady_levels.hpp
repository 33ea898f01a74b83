#pragma once

// The first half of Flattening::shape_of(): the steady spectrum of one fit's channels, with the signals
// marked.

#include <optional>
#include <span>
#include <vector>

#include "pipeline/drift/calibration/steady.hpp"

namespace beamsift {

// Levels are logarithms of power, in which noise is equally large everywhere.
struct SteadyLevels {
  std::vector<double> levels;  // [bin]; NaN if the bin has no valid power
  std::vector<Index> shape;    // the bins that have a level and hold no signal, in rising order
  // The bins that straddle a sharp edge of a wide band whose power varies in time, in rising order.
  std::vector<Index> fading_edges;
  double sigma = 0;  // of one level
};

// A signal is whatever moves or fades during the window, and any lone bump of up to `widest` bins. Returns
// nothing if most of the bins that have samples are not positive.
std::optional<SteadyLevels> find_steady_levels(std::span<const SteadyBin> bins, Index widest);

// The upper median, or 0 of no values.
double median_of(std::vector<double> values);
// The standard deviation of noise that lies on a slowly changing series, from the steps between neighbours.
double scatter_of(const std::vector<double>& series);

}  // namespace beamsift
