#pragma once

// What a cubic cannot follow: the edges of a band of noise, a receiver's sharp passband, the scallop and
// ripple of small coarse channels. All these are steady and multiply the noise. So where a bandpass fit has
// failed, the samples that it reads are divided by their steady spectrum, and it is made again.
//
//   raw power    ___/\____|~~~~~~~~~~/~~~|___     a signal, and a band of noise with a drifting tone in it
//   its shape    _________|~~~~~~~~~~~~~~|___     without what is narrow and alone, or moves
//   flattened    ___/\_______________/_______
//
// No steady shape can flatten a band whose power varies. The fit is divided at its edges instead.
//
// Each fit has a shape of its own, from its own samples. So results do not depend on the tiles.

#include <span>
#include <vector>

#include "pipeline/drift/calibration/steady_levels.hpp"

namespace beamsift {

// Where the line runs between a signal and the shape of the band.
struct Flattening {
  // `coarse_size` is 0 if it is not known, and `max_width` is the widest filter. Both are in channels.
  explicit Flattening(Index coarse_size = 0, double max_width = 0);

  // Whether a coarse channel is shorter than a segment. Each channel is then its own shape, in every fit.
  bool by_channel;
  int widest_signal;  // in channels; a steady bump that is wider belongs to the shape
  int bin_channels;   // the resolution of the shape, away from sharp edges

  // Whether a fit has failed. `misfits` are its values of segment_misfit(), and `support` its segments.
  bool is_needed(std::span<const float> misfits, std::span<const Segment> support) const;

  // The bins that cover so many channels, and the first channel of one. The last may overlap the one before.
  Index bin_count(Index channels) const { return ceil_div(channels, bin_channels); }
  Index bin_start(Index bin, Index channels) const {
    return std::min(bin * bin_channels, channels - bin_channels);
  }

  // A fit is divided into at most so many, which bounds the memory. With more edges it stays whole.
  static constexpr Index kMostStretches = 8;
  struct Shape {
    std::vector<float> gains;      // the factor that flattens each channel
    std::vector<Range> stretches;  // they divide the channels, and each needs a fit of its own
  };
  // Returns no stretches if the band is smooth after all, or if the samples are not powers, which are
  // positive.
  Shape shape_of(std::span<const SteadyBin> bins, Index channels) const;

 private:
  std::vector<float> gains(const std::optional<SteadyLevels>& steady, std::span<const SteadyBin> bins,
                           Index channels, bool even_if_gentle) const;
  float own_level(std::span<const SteadyBin> bins, Index channels, Index channel) const;
};

}  // namespace beamsift
