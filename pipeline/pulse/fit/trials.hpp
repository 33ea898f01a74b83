#pragma once

// The steps of which a pulse's fit is made. Each step sums some trial tracks exactly, on the history, and
// moves the fit to the best of them. fit.cpp decides which steps to take.

#include <span>

#include "pipeline/pulse/fit/batch.hpp"
#include "pipeline/pulse/fit/local_noise.hpp"
#include "pipeline/pulse/fit/waterfall.hpp"
#include "pipeline/pulse/pulse.hpp"

namespace beamsift {

// A pulse's boxcar, less the baseline, in pieces that cover the whole band.
struct PulseSpectrum {
  std::vector<Index> edges;  // the first channel of each piece, and the end of the last
  std::vector<Series::Box> boxes;

  Range channels(Range pieces) const { return {edges[pieces.begin], edges[pieces.end]}; }
};

// The time series around a pulse, at its DM and in its band.
struct PulseProfile {
  Series series;
  double baseline;  // per sample of one channel
  double variance;  // as a multiple of white noise's
  double first;     // the series' start, in samples from the start of the data
  double unit;      // the spectra in a sample
  Range own;        // the pulse's boxcar

  // The sum of some samples, less the baseline, and scaled so that its count is its variance.
  Series::Box box(Range times) const {
    const auto [sum, count] = series.box(times.begin, times.end);
    return {sum - baseline * count, count * variance};
  }
};

// A pulse while it is being fitted.
struct PulseFit {
  explicit PulseFit(const Pulse& seed) : pulse(seed) {}

  Pulse pulse;
  LocalNoise noise{};
  bool at_edge = false;   // the best trial was at the edge of the last grid, so the peak may lie beyond
  bool outshone = false;  // it passes, but was left unfinished because a stronger fit could explain it
  std::vector<Pulse> neighbours{};  // seeds for the pulses just before and after it, at its DM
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

// A grid of trials around a track. Steps and reaches are in units of the track's width.
struct ShapeGrid {
  double samples;      // the fewest samples across the width, if the history has so fine a level
  double dm_step;      // as a dispersion delay across the track's own band
  int dm_steps;        // on each side
  double width_ratio;  // widths are tried up to this factor narrower and wider
  double time_reach;
};

// Takes one step for many fits at once, so that they share the launches. The engine must outlive this object.
class PulseTrials {
 public:
  using Fits = std::span<PulseFit* const>;
  // Whether a step keeps each fit's `noise`, or first measures it as measure_noise() does, in the same
  // launch.
  enum class Noise { kept, measured };

  explicit PulseTrials(PulseEngine& engine) : engine_(engine), plan_(engine.plan()) {}

  const PulsePlan& plan() const { return plan_; }
  // As PulseEngine::for_each(), with one step for each fit.
  void for_each(Fits fits, const Crew::Body& body) { engine_.for_each(std::ssize(fits), body); }

  // Sets each fit's `noise`, which the other steps use.
  void measure_noise(Fits fits);
  // Gives each fit the S/N and valid fraction of its track, as it is.
  void sum_tracks(Fits fits);
  // Moves each fit to its best DM, width and time.
  void fit_shape(Fits fits, const ShapeGrid& grid, Noise noise = Noise::kept) {
    fit_shapes(fits, std::vector(fits.size(), grid), noise);
  }
  // Moves each fit to DM 0, at the best of the times that its track covers.
  void fit_undispersed(Fits fits);
  // Moves each fit to its best sub-band, taking the noise to be the same in all sub-bands.
  void fit_band(Fits fits);

  // Each fit's spectrum, in `pieces` equal pieces of the whole band, or one for each channel if those are
  // fewer. If `own_pieces` is not 0, a narrow fit's band is also cut into so many, and so is as much beside
  // it.
  std::vector<PulseSpectrum> spectra(Fits fits, Index pieces, Index own_pieces = 0);
  // Each fit's profile, with at least `samples` across its width if the history allows. `widths` says how far
  // it reaches from the fit's centre.
  std::vector<PulseProfile> profiles(Fits fits, double samples, Bounds widths);
  // Fills in each fit's waterfall, whose pieces must have their channels, to so many widths on either side.
  void fill_waterfalls(Fits fits, std::span<Waterfall> waterfalls, double widths);

 private:
  void ask_for_noise(const Pulse& pulse, SeriesBatch& batch) const;
  void fit_shapes(Fits fits, std::span<const ShapeGrid> grids, Noise noise);
  // The coarsest level that has `samples` across the track's width. If that level no longer holds the track,
  // from `before` spectra ahead of it, this is the finest level that does.
  int choose_level(const PulseTrack& track, double samples, double before) const;

  PulseEngine& engine_;
  const PulsePlan& plan_;
};

}  // namespace beamsift
