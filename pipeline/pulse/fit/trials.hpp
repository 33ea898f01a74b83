#pragma once

#include <array>
#include <span>

#include "pipeline/pulse/engine.hpp"
#include "pipeline/pulse/fit/series.hpp"
#include "pipeline/pulse/pulse.hpp"

namespace beamsift {

// Scintillation leaves bright islands all along a delay. Chance candidates up two blips, but seldom this
// many.
constexpr int kSureIslands = 4;

// How many eighths of the band have a bright piece among `pieces` of a whole band's spectrum.
int count_islands(std::span<const Series::Box> spectrum, Range pieces);

// The noise around a pulse, at half its width, its width and twice that.
struct LocalNoise {
  double baseline = 0;  // per spectrum and channel
  std::array<double, 3> widths{1, 2, 4};
  std::array<double, 3> variances{1, 1, 1};

  double variance(double width) const;
};

// A pulse while it is being fitted.
struct PulseFit {
  explicit PulseFit(const Pulse& seed) : pulse(seed) {}

  Pulse pulse;
  LocalNoise noise{};
  bool at_edge = false;  // of the last grid, so the peak may lie beyond it
};

// Points to those of `fits` that pass a test.
template <class Test>
std::vector<PulseFit*> fits_where(std::vector<PulseFit>& fits, const Test& holds) {
  std::vector<PulseFit*> chosen;
  for (PulseFit& fit : fits) {
    if (holds(fit)) chosen.push_back(&fit);
  }
  return chosen;
}

// The trials around a track. Steps and reaches are in widths.
struct ShapeGrid {
  double samples;  // across a width, at least, where the history has them
  double dm_step;  // of the delay across the track's own band
  int dm_steps;    // on each side
  double width_ratio;
  double time_reach;
};

// Exact sums over the history, for many fits at once.
class PulseTrials {
 public:
  using Fits = std::span<PulseFit* const>;

  explicit PulseTrials(PulseEngine& engine) : engine_(engine), plan_(engine.plan()) {}

  void measure_noise(Fits fits);
  // Gives each fit the S/N and valid fraction of its track, as it is.
  void sum_tracks(Fits fits);
  // Moves each fit to its best DM, width and time.
  void fit_shape(Fits fits, const ShapeGrid& grid) { fit_shapes(fits, std::vector(fits.size(), grid)); }
  // Moves each fit to no delay at all, at the best time of those that its track covers.
  void fit_undispersed(Fits fits);
  // Moves each fit to its best run of groups, as if the noise were the same in all.
  void fit_band(Fits fits);

  // Each fit's boxcar in equal pieces of the whole band, less the baseline.
  std::vector<std::vector<Series::Box>> spectra(Fits fits, Index pieces);

 private:
  void fit_shapes(Fits fits, std::span<const ShapeGrid> grids);
  // The coarsest level with `samples` across the track's width, or the finest that still holds the track
  // from `before` spectra ahead of it.
  int choose_level(const PulseTrack& track, double samples, double before) const;

  PulseEngine& engine_;
  const PulsePlan& plan_;
};

}  // namespace beamsift
