#pragma once

// Forecasts a signal's frequency and drift in other scans, with bounds on their errors, from the places where
// it has been seen. Times are as in scan.hpp. A bend is a change of drift, in Hz/s per second.

#include <vector>

#include "pipeline/drift/cadence/scan.hpp"

namespace beamsift {

// The most that the Earth's rotation changes a drift, in Hz/s per second and per Hz of sky frequency:
// its radius times the cube of its angular speed, over the speed of light, and a fifth to spare.
constexpr double kEarthBendPerHz = 1e-14;

// A signal's frequency and drift at one time, measured or forecast. The errors are bounds, not standard
// deviations.
struct Fix {
  double hz_at(double when_s) const { return hz + drift_hz_s * (when_s - time_s); }

  double time_s = 0;
  double hz = 0;
  double drift_hz_s = 0;
  double error_hz = 0;
  double drift_error_hz_s = 0;
};

// The fix from a track that was fitted to those spectra of the scan, and that passes `hz` halfway through
// them.
Fix make_fix(const Scan& scan, Range spectra, double hz, double drift_hz_s, double width_hz, double snr);
Fix make_fix(const Scan& scan, const LoggedTone& tone);
// The part of the error in the channels that a tone crosses which noise does not explain, in Hz. It is 0 for
// a straight track.
double straying_hz(const Scan& scan, const LoggedTone& tone);

// A signal's path through time and frequency, as far as its fixes tell.
class Trajectory {
 public:
  void add(const Fix& fix) { fixes_.push_back(fix); }
  // Adopts the other trajectory's fixes, and the bend that the change in drift from `own` to `theirs` shows.
  // Returns false, and changes nothing, if the drift of any fix does not follow that bend.
  bool join(const Trajectory& other, const Fix& own, const Fix& theirs);

  // The fix that is nearest in time, and the forecast for that time. Both need at least one fix.
  const Fix& nearest(double time_s) const;
  Fix forecast(double time_s) const;

 private:
  std::vector<Fix> fixes_;
  double bend_hz_s2_ = 0;
  double bend_error_hz_s2_ = 0;  // besides the Earth's
};

}  // namespace beamsift
