#pragma once

#include <vector>

#include "pipeline/drift/cadence/scan.hpp"

namespace beamsift {

// The most that the Earth's rotation changes a drift, in Hz/s per second and per Hz of sky frequency:
// its radius times the cube of its angular speed, over the speed of light, and a fifth to spare.
constexpr double kEarthBendPerHz = 1e-14;

// Where a signal is at one time. The errors are bounds, not deviations.
struct Fix {
  double hz_at(double when_s) const { return hz + drift_hz_s * (when_s - time_s); }

  double time_s = 0;
  double hz = 0;
  double drift_hz_s = 0;
  double error_hz = 0;
  double drift_error_hz_s = 0;
};

// From a fit to those spectra of the scan, which passes `hz` halfway through them.
Fix make_fix(const Scan& scan, Range spectra, double hz, double drift_hz_s, double width_hz, double snr);
Fix make_fix(const Scan& scan, const LoggedTone& tone);

// A signal's way through time and frequency, as far as its fixes tell.
class Trajectory {
 public:
  void add(const Fix& fix) { fixes_.push_back(fix); }
  // Takes the other's fixes too, and the curve that the change in drift from `own` to `theirs` shows.
  // False, with nothing changed, if the drift of some fix does not follow that curve.
  bool join(const Trajectory& other, const Fix& own, const Fix& theirs);

  // Both need at least one fix.
  const Fix& nearest(double time_s) const;
  Fix forecast(double time_s) const;

 private:
  std::vector<Fix> fixes_;
  double bend_hz_s2_ = 0;
  double bend_error_hz_s2_ = 0;  // besides the Earth's
};

}  // namespace beamsift
