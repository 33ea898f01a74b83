#pragma once

#include <string>
#include <vector>

#include "pipeline/data/range.hpp"

namespace beamsift {

enum class Verdict { candidate, rfi };

struct BeamSnr {
  Index beam = 0;
  double snr = 0;
};

// One signal in one window. docs/logs.md defines the fields.
struct Candidate {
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
  double valid_fraction = 0;
};

}  // namespace beamsift
