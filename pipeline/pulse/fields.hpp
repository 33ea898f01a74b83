#pragma once

// What users set about the pulse search and what it logs, each with its table.

#include "pipeline/core/candidate.hpp"
#include "pipeline/core/dispersion_law.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift {

constexpr Bounds kDmBounds{0, 1e6};
constexpr Bounds kWidthBounds{1e-9, 1e6};

struct PulseSettings {
  double dm_min = 0;
  double dm_max = 2000;
  double snr = 8;
  double max_width_s = 0.16;
  double tolerance = 0.03;  // the share of S/N that the first pass's DM steps may lose
  double dispersion_constant = kDispersionConstant;
  double rfi_dm = 2;
  bool clean = true;
  Index max_seeds = 1024;  // per beam and chunk
};

// The ranges that injected pulses are drawn from.
struct PulseInjection {
  Bounds snr;
  Bounds dm;
  Bounds width_s;
};

// What a pulse's candidate has beside the common fields. Its time is that of its centre in the highest
// channel, and its frequency is that channel's.
struct PulseValues {
  double dm = NAN;
  double width_s = NAN;
  // The part of the band that it was measured in.
  double band_low_mhz = NAN;
  double band_high_mhz = NAN;

  double band_mhz() const { return band_high_mhz - band_low_mhz; }
};

inline const PulseValues& pulse_of(const Candidate& candidate) { return candidate.as<PulseValues>(); }

Fields fields_of(PulseSettings& pulse);
// As SearchKind::injection_fields() and candidate_fields().
Fields fields_of(PulseInjection& pulses, const PulseSettings& pulse);
Fields pulse_fields(Candidate& candidate);

}  // namespace beamsift
