#pragma once

#include <array>

#include "pipeline/core/candidate.hpp"

namespace beamsift {

// What was injected. docs/injection.md defines the fields.
struct Injection {
  SignalKind kind = SignalKind::drift;
  Index number = 0;  // in its observation
  Index beam = 0;
  double snr = 0;
  double time_s = 0;
  double frequency_mhz = 0;
  double drift_hz_s = 0;
  double duration_s = 0;
  double dm = 0;
  double width_s = 0;
};

enum class Fate { recovered, vetoed, missed, not_searched };
inline constexpr std::array kFateNames{"recovered", "vetoed", "missed", "not_searched"};

// An injection whose lines can no longer come.
struct Settlement {
  Injection injection;
  Fate fate = Fate::missed;
  double snr = 0;           // the ideal, of as much of it as the data could take
  double reported_snr = 0;  // of its strongest line
};

}  // namespace beamsift
