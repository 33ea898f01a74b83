// The part of `beamsift simulate` that makes data with dispersed pulses.

#include <fmt/core.h>

#include "app/commands/simulate.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/pulse/fields.hpp"
#include "pipeline/pulse/signal/scene.hpp"

namespace beamsift::app {
namespace {

// The pulse that the values of one --pulse describe. Throws UsageError if they are malformed or outside the
// data.
DispersedPulse make_pulse(const Header& header, const std::vector<double>& values) {
  const bool sane = std::ranges::all_of(values, [](double value) { return value >= 0 && value < 1e9; });
  if (!sane || (values.size() != 3 && values.size() != 4 && values.size() != 6))
    throw UsageError(
        "--pulse takes TIME_S,DM,SNR, then optionally WIDTH_S, then optionally LOW_MHZ,HIGH_MHZ");
  DispersedPulse pulse{values[0], values[1], values[2], values.size() > 3 ? values[3] : 1e-3};
  if (values.size() == 6) std::tie(pulse.low_mhz, pulse.high_mhz) = std::minmax(values[4], values[5]);
  if (pulse.time_s > header.duration_s() || pulse.width_s > header.duration_s() ||
      pulse.dm > kDmBounds.high || pulse.high_mhz < rising_mhz(header, 0) ||
      pulse.low_mhz > highest_mhz(header)) {
    throw UsageError(
        fmt::format("--pulse must lie inside the data: {:.6g} s, from {:.6g} to {:.6g} MHz, to DM {}",
                    header.duration_s(), rising_mhz(header, 0), highest_mhz(header), kDmBounds.high));
  }
  return pulse;
}

}  // namespace

// The pulses that the user listed are in beam 0, and the interference is the same in every beam. Each beam
// has its own noise and its own random pulses.
Simulation simulate_pulses(const SimulateOptions& options, Index beam) {
  constexpr double kDefaultSeconds = 10;
  PulseScene scene{.header = shaped(meerkat_pulse_header(kDefaultSeconds), options),
                   .seed = static_cast<std::uint64_t>(options.seed + (beam << 32))};
  const Header& header = scene.header;
  if (header.channels < 2 || rising_mhz(header, 0) <= 0)
    throw UsageError("pulses need two channels or more, all above 0 MHz");
  scene.pulses = random_pulses(
      header, {.count = options.random_pulses, .snr = options.snr, .dm_max = options.dm_max}, scene.seed);
  for (const std::vector<double>& values : options.pulses) {
    if (beam == 0) scene.pulses.push_back(make_pulse(header, values));
  }
  std::ranges::copy(random_impulses(header, options.rfi_pulses, ~options.seed),
                    std::back_inserter(scene.pulses));

  Simulation simulation{std::make_unique<PulseSource>(scene)};
  for (const DispersedPulse& pulse : scene.pulses) {
    const bool limited = pulse.high_mhz < DispersedPulse{}.high_mhz;
    simulation.signals.push_back(
        {{"kind", pulse.dm == 0 ? "undispersed" : "pulse"},
         {"time_s", pulse.time_s},
         {"dm", pulse.dm},
         {"snr", pulse.snr},
         {"width_s", pulse.width_s},
         {"band_mhz", limited ? io::Json{pulse.low_mhz, pulse.high_mhz} : io::Json()}});
    simulation.summary.push_back(fmt::format("pulse at {:.4f} s, DM {:.2f}, {:.3g} ms wide, S/N {}",
                                             pulse.time_s, pulse.dm, 1e3 * pulse.width_s, pulse.snr));
  }
  return simulation;
}

}  // namespace beamsift::app
