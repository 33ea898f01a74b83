#pragma once

// What a track's sums in each spectrum say of its signal: when it is on, how its power varies, and how well
// its drift is known. All of it is arithmetic on the host.

#include <span>
#include <vector>

#include "pipeline/drift/fit/trials.hpp"
#include "pipeline/drift/track.hpp"

namespace beamsift {

// The sums over some neighbouring spectra, or channels.
struct SummedRun {
  Range places;
  double total = 0;
  double variance = 0;

  void extend(const TrialSums& next) {
    ++places.end;
    total += next.total;
    variance += next.variance;
  }
  double snr() const { return variance > 0 ? total / std::sqrt(variance) : 0; }
};

// The run that is most likely to hold a signal of even power. `amplitude` is a first guess of that power.
SummedRun brightest_run(std::span<const TrialSums> sums, double amplitude);

// The spectra in which a track's signal is on, given its sums in each. That is all of them, unless a run of
// at most half of them holds it with a clearly higher S/N, and the rest holds next to nothing.
Range rows_on(std::span<const TrialSums> rows);

// A signal's power in each spectrum. A measured power is trusted only as far as the powers differ by more
// than their noise, so a faint signal gets its mean throughout, and a bright one what was measured.
struct LightCurve {
  explicit LightCurve(std::span<const TrialSums> rows);

  // The length of a steady signal that would show drift as well, in spectra. It is at least 1.
  double lever() const { return std::max(1.0, std::sqrt(12.0) * spread); }

  std::vector<double> power;  // [row], in sigmas of a sample; never negative
  std::vector<double> trust;  // [row]: the share of a change in the measured power that `power` follows
  std::vector<double> share;  // [row]: its part of the whole S/N squared
  double centre = 0;          // the mean row, by those shares
  double spread = 0;          // the standard deviation about it
};

// One track's sums in each spectrum of the window. `below` and `above` are those of boxes that lie half a
// width to either side. Their difference shows where in the track the signal is.
struct TrackRows {
  std::span<const TrialSums> centred;
  std::span<const TrialSums> below;
  std::span<const TrialSums> above;
};

// One standard deviation of the hit's rate. It grows if the signal strays from a straight line.
double rate_error(const Hit& hit, const TrackRows& rows);

// The part of that error that noise and the fit's grid cause, in channels crossed while the signal is on.
// `blur` is the width of its edges in channels, if that is more than the box shows.
double crossing_noise(const Track& track, double snr, double blur = 0);

}  // namespace beamsift
