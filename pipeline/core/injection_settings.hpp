#pragma once

#include <string>

#include "pipeline/core/range.hpp"

namespace beamsift {

// The test signals that the daemon adds to its data. docs/injection.md is the reference for their keys.
struct InjectionSettings {
  // Both ends are included.
  struct Limits {
    double low = 0;
    double high = 0;
  };

  double per_hour = 60;  // of observing time, in all beams together
  Index seed = 1;
  Limits tone_snr;
  Limits drift_hz_s;  // either way
  Limits pulse_snr;
  Limits dm;
  Limits width_s;

  std::string text() const;
  // What they add to the identity of an observation that gets tones, or pulses.
  std::string identity(bool tones) const;
};

}  // namespace beamsift
