#pragma once

// Whether a signal drifts. The model of local interference is power that varies freely from spectrum to
// spectrum, in any profile that stands still:
//
//     sample[row][channel] = power[row] * profile[channel]
//
// The sky's model is the same with a profile that moves along the fitted track. The test weights the samples
// by the difference between the two. In each channel, those weights cancel whatever stands still, however
// bright it is and whatever its shape. So their sum is noise unless something moves, and its square is the
// chi-squared that the drift gains.

#include <optional>

#include "pipeline/drift/engine.hpp"
#include "pipeline/drift/fit/light_curve.hpp"

namespace beamsift {

// The cost of a drift, in chi-squared: 3.5 sigmas for one parameter, which noise gives to one stationary tone
// in 2,000. A higher value calls more slow tones stationary.
constexpr double kDriftCost = 12;

struct Motion {
  // The chi-squared that the drift gains, less its cost. It is negative for a stationary signal.
  double evidence = 0;
  // The signal's rate, if the fitted one was too slow to be tested.
  std::optional<double> better_rate;
};

// The test of one hit of at least two spectra. The plan and the hit must outlive it.
class MotionTest {
 public:
  // `rows` are the hit's sums in each spectrum of the window.
  MotionTest(const DriftPlan& plan, const Hit& hit, std::span<const TrialSums> rows);

  // The samples that judge() needs, in channels of the band. There are none if the signal plainly moves.
  Region region() const { return region_; }
  Motion judge(const Snippet& samples) const;

  // The track with that rate which meets the hit's where the signal has most of its power.
  Track turned(double rate) const;

 private:
  Motion try_rate(const Snippet& samples, double rate) const;

  const DriftPlan& plan_;
  const Hit& hit_;
  LightCurve curve_;  // over the hit's rows
  double width_;
  double speed_;  // the rate of the sky's model, without its sign
  Region region_;
};

}  // namespace beamsift
