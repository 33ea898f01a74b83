#pragma once

#include <string>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift {

enum class Verdict { candidate, rfi };

// In place of a beam, for a line that only the mean of the beams gave.
constexpr Index kBeamMean = -1;

struct BeamSnr {
  Index beam = 0;
  double snr = 0;
};

enum class SignalKind { drift, pulse };

// One pulse, or one tone in one window. docs/logs.md defines the fields.
struct Candidate {
  SignalKind kind = SignalKind::drift;
  std::string name;   // unique in its observation
  std::string track;  // the name of this signal's first line
  Verdict verdict = Verdict::candidate;
  std::string reason;
  double snr = 0;
  Index beam = 0;
  std::vector<BeamSnr> beams;
  double time_s = 0;
  double frequency_mhz = 0;
  double drift_hz_s = 0;
  double width_hz = 0;
  double duration_s = 0;
  double on_from_s = 0;
  double on_until_s = 0;
  double dm = 0;
  double width_s = 0;
  double band_low_mhz = 0;
  double band_high_mhz = 0;
  double valid_fraction = 0;
  double most_gain = 1;  // by which the canceller may have raised its S/N; not logged
};

}  // namespace beamsift
