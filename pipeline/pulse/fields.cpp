#include "pipeline/pulse/fields.hpp"

#include "pipeline/injection/injected_signal.hpp"

namespace beamsift {

Fields fields_of(PulseSettings& pulse) {
  constexpr InId kAlways = InId::always;
  return {
      {"dm_min", &pulse.dm_min, "pc/cm3", kDmBounds, "Lowest dispersion measure", {}, kAlways, nullptr, true},
      {"dm_max",
       &pulse.dm_max,
       "pc/cm3",
       kDmBounds,
       "Highest dispersion measure",
       {},
       kAlways,
       nullptr,
       true},
      {"snr", &pulse.snr, "sigma", kSnrBounds, "Threshold", {}, kAlways},
      {"max_width_s", &pulse.max_width_s, "s", kWidthBounds, "Widest pulse", {}, kAlways, "--max-width"},
      {"tolerance",
       &pulse.tolerance,
       "",
       {0.005, 0.2},
       "The share of S/N that the DM steps may lose",
       {},
       kAlways},
      {"dispersion_constant",
       &pulse.dispersion_constant,
       "s MHz2 cm3/pc",
       {4000, 4300},
       "Of the dispersion law",
       {},
       kAlways},
      {"rfi_dm", &pulse.rfi_dm, "pc/cm3", kDmBounds, "A pulse under this DM is interference", {}, kAlways},
      {"clean", &pulse.clean, "", {}, "Take out interference before searching", {}, kAlways},
      {"max_seeds", &pulse.max_seeds, "", {1, 1 << 20}, "The most peaks to measure at a time", {}, kAlways}};
}

// A pulse beyond the search's limits would give candidates off its track, which would pass for real. With the
// default limits, the default ranges are DM 100 to 2,000 and widths of 1 to 20 ms, like most FRBs.
Fields fields_of(PulseInjection& pulses, const PulseSettings& pulse) {
  if (pulses.snr.high == 0) {
    pulses = {snr_around(pulse.snr),
              {std::max(pulse.dm_min, pulse.dm_max / 20), pulse.dm_max},
              {pulse.max_width_s / 160, pulse.max_width_s / 8}};
  }
  return {{"pulse_snr", &pulses.snr, "sigma", kInjectedSnrBounds, "pulses of S/N", {}, InId::always},
          {"dm", &pulses.dm, "pc/cm3", {pulse.dm_min, pulse.dm_max}, "at DM", {}, InId::always},
          {"width_s",
           &pulses.width_s,
           "s",
           {kWidthBounds.low, pulse.max_width_s},
           "with widths of",
           {},
           InId::always}};
}

Fields pulse_fields(Candidate& candidate) {
  auto& pulse = candidate.as<PulseValues>();
  return {{.name = "dm", .member = &pulse.dm, .unit = "pc/cm3", .steps_per_unit = 1e4, .required = true},
          {.name = "width_s", .member = &pulse.width_s, .unit = "s", .required = true},
          {.name = "band_low_mhz", .member = &pulse.band_low_mhz, .unit = "MHz", .required = true},
          {.name = "band_high_mhz", .member = &pulse.band_high_mhz, .unit = "MHz", .required = true}};
}

}  // namespace beamsift
