#include "pipeline/pulse/fields.hpp"

#include "pipeline/injection/injected_signal.hpp"

namespace beamsift {

Fields fields_of(PulseSettings& pulse) {
  // Marks a setting of the first release. A new setting is a plain row, so that observations keep their ids.
  const auto in_id = [](Field field, const char* flag = nullptr, bool chooses_search = false) {
    field.in_id = InId::always;
    field.flag = flag;
    field.chooses_search = chooses_search;
    return field;
  };
  return {
      in_id({"dm_min", &pulse.dm_min, "pc/cm3", kDmBounds, "Lowest dispersion measure"}, nullptr, true),
      in_id({"dm_max", &pulse.dm_max, "pc/cm3", kDmBounds, "Highest dispersion measure"}, nullptr, true),
      in_id({"snr", &pulse.snr, "sigma", kSnrBounds, "Threshold"}),
      in_id({"max_width_s", &pulse.max_width_s, "s", kWidthBounds, "Widest pulse"}, "--max-width"),
      in_id({"tolerance", &pulse.tolerance, "", {0.005, 0.2}, "The share of S/N that the DM steps may lose"}),
      in_id({"dispersion_constant", &pulse.dispersion_constant, "s MHz2 cm3/pc", Bounds{4000, 4300},
             "Of the dispersion law"}),
      in_id({"rfi_dm", &pulse.rfi_dm, "pc/cm3", kDmBounds, "A pulse under this DM is interference"}),
      in_id({"clean", &pulse.clean, "", {}, "Take out interference before searching"}),
      in_id({"max_seeds", &pulse.max_seeds, "", {1, 1 << 20}, "The most peaks to measure at a time"}),
      {.name = "coherent_dm",
       .member = &pulse.coherent_dm,
       .unit = "pc/cm3",
       .bounds = kDmBounds,
       .help = "The DM that was removed within each channel",
       .flag = "--coherent-dm"},
      {"beam_mib", &pulse.beam_mib, "MiB", {1, 1 << 20}, "The memory to aim at for each beam", 0}};
}

// An injected pulse must lie within the search's limits. One beyond them would give candidates off its track,
// which would pass for real. With the default limits, the default ranges are DM 100 to 2,000 and widths of 1
// to 20 ms, like most FRBs.
Fields fields_of(PulseInjection& pulses, const PulseSettings& pulse, bool realistic) {
  // Repeaters' bursts fill 100 to 200 MHz, which is a fifth of a wide receiver, and most other bursts fill
  // all of it. Scattering times run from too short to measure to about 10 ms at 1 GHz. Both ranges are
  // judgements of what is usual.
  constexpr Bounds kRealBandFractions{0.2, 1};
  constexpr Bounds kRealScatteringS{1e-5, 1e-2};
  if (pulses.snr.high == 0) {
    pulses = {snr_around(pulse.snr),
              {std::max(pulse.dm_min, pulse.dm_max / 20), pulse.dm_max},
              {pulse.max_width_s / 160, pulse.max_width_s / 8},
              realistic ? kRealBandFractions : Bounds{1, 1},
              realistic ? kRealScatteringS : Bounds{0, 0}};
  }
  const Bounds widths{kWidthBounds.low, pulse.max_width_s};
  return {{"pulse_snr", &pulses.snr, "sigma", kInjectedSnrBounds, "pulses of S/N", {}, InId::always},
          {"dm", &pulses.dm, "pc/cm3", {pulse.dm_min, pulse.dm_max}, "at DM", {}, InId::always},
          {"width_s", &pulses.width_s, "s", widths, "with widths of", {}, InId::always},
          {"band_fraction", &pulses.band_fraction, "of the band", {0.01, 1}, "filling"},
          {"scattering_s", &pulses.scattering_s, "s at 1 GHz", {0, 10}, "scattered by"}};
}

Fields pulse_fields(Candidate& candidate) {
  auto& pulse = candidate.as<PulseValues>();
  return {{.name = "dm", .member = &pulse.dm, .unit = "pc/cm3", .steps_per_unit = 1e4, .required = true},
          {.name = "width_s", .member = &pulse.width_s, .unit = "s", .required = true},
          {.name = "band_low_mhz", .member = &pulse.band_low_mhz, .unit = "MHz", .required = true},
          {.name = "band_high_mhz", .member = &pulse.band_high_mhz, .unit = "MHz", .required = true},
          {"dm_error", &pulse.dm_error, "pc/cm3"},
          {"time_error_s", &pulse.time_error_s, "s"},
          {"fluence_jy_ms", &pulse.fluence_jy_ms, "Jy ms"}};
}

}  // namespace beamsift
