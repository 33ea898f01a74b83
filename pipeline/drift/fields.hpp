#pragma once

// What users set about the drift search and what it logs, each with its table.

#include "pipeline/core/candidate.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift {

constexpr Bounds kRateBounds{0, 1e6};
constexpr Bounds kCoarseBounds{32, 1 << 30};

struct DriftSettings {
  double max_rate_hz_s = 10;
  double snr = 10;
  double window_s = 360;
  Index max_width_channels = 256;
  Index coarse_size = 0;         // 0: from the header, or a known product
  std::optional<bool> dc_spike;  // unset: as the coarse channel rule says
  Index max_seeds = 65536;       // per tile and round
};

// The ranges that injected tones are drawn from.
struct ToneInjection {
  Bounds snr;
  Bounds drift_hz_s;  // of either sign
};

// What a tone's candidate has beside the common fields. Its time and frequency are those in the middle of its
// window's first spectrum.
struct ToneValues {
  double drift_hz_s = NAN;
  double width_hz = NAN;
  double duration_s = NAN;  // of the window
  Bounds on_s{NAN, NAN};    // the part of the window in which the tone was on
};

inline const ToneValues& tone_of(const Candidate& candidate) { return candidate.as<ToneValues>(); }

Fields fields_of(DriftSettings& drift);
// As SearchKind::injection_fields() and candidate_fields().
Fields fields_of(ToneInjection& tones, const DriftSettings& drift);
Fields tone_fields(Candidate& candidate);

}  // namespace beamsift
