#pragma once

// The settings of the drift search and the values that it logs, each with its field table (see
// pipeline/core/fields.hpp).

#include "pipeline/core/candidate.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift {

// What users may give as a drift limit, in Hz/s, and as the size of a coarse channel, in fine channels. A
// coarse channel must hold one segment of the calibration. The upper bounds only catch mistakes.
constexpr Bounds kRateBounds{0, 1e6};
constexpr Bounds kCoarseBounds{32, 1 << 30};

// The section `search.drift` of the configuration. fields.cpp has each member's unit and meaning.
struct DriftSettings {
  double max_rate_hz_s = 10;
  double snr = 10;
  double window_s = 360;
  Index max_width_channels = 256;
  Index coarse_size = 0;         // 0 leaves it to find_coarse_channels()
  std::optional<bool> dc_spike;  // unset leaves it to find_coarse_channels()
  Index max_seeds = 65536;       // in one round of the search of one tile and beam
};

// The ranges that injected tones are drawn from.
struct ToneInjection {
  Bounds snr;
  Bounds drift_hz_s;  // of either sign
};

// The values that a tone's candidate has besides the common fields. The common time and frequency are those
// in the middle of the window's first spectrum.
struct ToneValues {
  double drift_hz_s = NAN;
  double drift_error_hz_s = NAN;  // one standard deviation
  double width_hz = NAN;
  double duration_s = NAN;  // of the window
  Bounds on_s{NAN, NAN};    // when the tone was on, in seconds from the start of the observation
  double flux_w_m2 = NAN;
};

// Throws std::bad_any_cast for a candidate of another kind.
inline const ToneValues& tone_of(const Candidate& candidate) { return candidate.as<ToneValues>(); }

// The tables for SearchKind::settings_fields(), injection_fields() and candidate_fields(). Each points into
// its first argument.
Fields fields_of(DriftSettings& drift);
Fields fields_of(ToneInjection& tones, const DriftSettings& drift);
Fields tone_fields(Candidate& candidate);

}  // namespace beamsift
