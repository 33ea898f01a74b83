#pragma once

// The settings of the pulse search and the values that it logs, each with its field table.
// pipeline/core/fields.hpp explains the tables.

#include "pipeline/core/candidate.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift {

// What a user may give as a DM in pc/cm^3, and as a width in seconds. These bounds only refuse nonsense.
constexpr Bounds kDmBounds{0, 1e6};
constexpr Bounds kWidthBounds{1e-9, 1e6};

// The section `pulse` of the configuration. docs/configuration.md explains each key.
struct PulseSettings {
  static constexpr double kDefaultWidthS = 0.16;

  double dm_min = 0;
  double dm_max = 2000;
  double snr = 8;  // the threshold
  double max_width_s = kDefaultWidthS;
  double tolerance = 0.03;  // the share of S/N that the first pass's DM steps may lose
  double dispersion_constant = kDispersionConstant;
  double rfi_dm = 2;  // a pulse under this DM gets the verdict `rfi`
  bool clean = true;
  Index max_seeds = 1024;             // for each beam in each chunk
  std::optional<double> coherent_dm;  // by default the header's
  Index beam_mib = 0;                 // the memory to aim at for each beam, or 0 to let the plan choose
};

// The ranges that injected pulses are drawn from.
struct PulseInjection {
  Bounds snr;
  Bounds dm;
  Bounds width_s;
  Bounds band_fraction;  // the share of the band that a pulse fills
  Bounds scattering_s;   // at 1 GHz
};

// What a pulse's candidate has beside the common fields. The candidate's time is when the pulse's centre
// reaches the highest channel, and the candidate's frequency is that channel's.
struct PulseValues {
  double dm = NAN;
  double width_s = NAN;  // of the best boxcar
  // The outer edges of the channels in which the pulse was measured.
  double band_low_mhz = NAN;
  double band_high_mhz = NAN;
  // One standard deviation each.
  double dm_error = NAN;
  double time_error_s = NAN;
  double fluence_jy_ms = NAN;

  double band_mhz() const { return band_high_mhz - band_low_mhz; }
};

// Throws std::bad_any_cast if the candidate is not a pulse.
inline const PulseValues& pulse_of(const Candidate& candidate) { return candidate.as<PulseValues>(); }

// The tables for SearchKind::settings_fields(), injection_fields() and candidate_fields(), in that order.
// Each table points into the function's first argument.
Fields fields_of(PulseSettings& pulse);
Fields fields_of(PulseInjection& pulses, const PulseSettings& pulse, bool realistic);
Fields pulse_fields(Candidate& candidate);

}  // namespace beamsift
