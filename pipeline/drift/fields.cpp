#include "pipeline/drift/fields.hpp"

#include "pipeline/injection/injected_signal.hpp"

namespace beamsift {

Fields fields_of(DriftSettings& drift) {
  return {
      {"max_rate", &drift.max_rate_hz_s, "Hz/s", kRateBounds,
       "Search for tones drifting by up to this, either way", std::nullopt, InId::always, "--drift", true},
      {"snr", &drift.snr, "sigma", kSnrBounds, "Threshold", std::nullopt, InId::always},
      {"window_s", &drift.window_s, "s", Bounds{1e-6, 1e9}, "Longest integration; windows overlap by half",
       std::nullopt, InId::always, "--window"},
      {"max_width_channels", &drift.max_width_channels, "channels", Bounds{2, 1024}, "Widest tone",
       std::nullopt, InId::always},
      {"coarse_size", &drift.coarse_size, "channels", kCoarseBounds,
       "Fine channels per coarse channel (default: from the data)", 0, InId::always, "--coarse-size"},
      {"dc_spike", &drift.dc_spike, "", {}, "Repair the middle of each coarse channel", {}, InId::always},
      {"max_seeds", &drift.max_seeds, "", Bounds{1, 1 << 24}, "The most peaks to measure in one round",
       std::nullopt, InId::always}};
}

// An injected tone may not drift faster than the search's limit. It would give candidates off its track,
// which would pass for real signals.
Fields fields_of(ToneInjection& tones, const DriftSettings& drift) {
  if (tones.snr.high == 0) tones = {snr_around(drift.snr), {0, drift.max_rate_hz_s}};
  return {{"tone_snr", &tones.snr, "sigma", kInjectedSnrBounds, "tones of S/N", {}, InId::always},
          {"drift_hz_s", &tones.drift_hz_s, "Hz/s", Bounds{0, drift.max_rate_hz_s}, "drifting either way at",
           std::nullopt, InId::always}};
}

Fields tone_fields(Candidate& candidate) {
  auto& tone = candidate.as<ToneValues>();
  return {{.name = "drift_hz_s", .member = &tone.drift_hz_s, .unit = "Hz/s", .required = true},
          {.name = "width_hz", .member = &tone.width_hz, .unit = "Hz", .required = true},
          {.name = "duration_s", .member = &tone.duration_s, .unit = "s", .required = true},
          {.name = "on_s", .member = &tone.on_s, .unit = "s", .from_start = true, .in_csv = false},
          {"track_id", &candidate.track_id},
          {"drift_error_hz_s", &tone.drift_error_hz_s, "Hz/s"},
          {"flux_w_m2", &tone.flux_w_m2, "W/m2"}};
}

}  // namespace beamsift
