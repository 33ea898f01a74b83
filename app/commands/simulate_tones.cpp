// The data that `beamsift simulate` makes for the drift search, and the list of the signals in them.

#include <fmt/core.h>

#include <random>

#include "app/commands/simulate.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/drift/fields.hpp"
#include "pipeline/drift/signal/scene.hpp"

namespace beamsift::app {
namespace {

// The strengths of simulated interference. They are arbitrary, and ten times the default threshold or more.
constexpr double kRfiSnr = 100;
constexpr double kImpulseSigmas = 1000;

// The tone that one --tone flag describes. Throws UsageError if it is malformed or outside the band.
Tone make_tone(const Header& header, const std::vector<double>& values) {
  if (values.size() < 3 || values.size() > 4 ||
      !std::ranges::all_of(values, [](double value) { return std::abs(value) < 1e12; })) {
    throw UsageError("--tone takes MHZ,HZ_PER_S,SNR and optionally a width in Hz");
  }
  const double channel = header.channel_at(values[0]);
  if (channel < -0.5 || channel > static_cast<double>(header.channels) - 0.5) {
    throw UsageError(fmt::format("--tone at {} MHz is outside the band, {} to {} MHz", values[0],
                                 header.first_channel_mhz,
                                 header.frequency_mhz(static_cast<double>(header.channels - 1))));
  }
  return {values[0], values[1], values[2], values.size() > 3 ? values[3] : 0};
}

// One beam's scene. The tones of --tone are in beam 0 only, and the interference is the same in every beam.
// Each beam has its own noise and random tones.
Scene make_scene(const SimulateOptions& options, Index beam) {
  Scene scene{.header = shaped(simulated_header(16, 65536), options),
              .seed = static_cast<std::uint64_t>(options.seed + (beam << 32)),
              .rolloff = options.rolloff,
              .dc_spike = options.dc_spike};
  const Header& header = scene.header;
  const Range band{0, header.channels};
  std::mt19937_64 common(options.seed);
  scene.tones =
      random_tones(header, band, options.random_tones, options.max_drift_hz_s, options.snr, scene.seed);
  for (const Tone& tone : random_tones(header, band, options.rfi_tones, 0, kRfiSnr, common()))
    scene.tones.push_back(tone);
  for (const std::vector<double>& values : options.tones) {
    if (beam == 0) scene.tones.push_back(make_tone(header, values));
  }
  for (Index i = 0; i < options.rfi_impulses; ++i) {
    scene.impulses.push_back({static_cast<Index>(common() % header.spectra),
                              static_cast<Index>(common() % header.channels), kImpulseSigmas});
  }
  return scene;
}

}  // namespace

Simulation simulate_tones(const SimulateOptions& options, Index beam) {
  const Scene scene = make_scene(options, beam);
  Simulation simulation{std::make_unique<SceneSource>(scene)};
  for (const Tone& tone : scene.tones) {
    simulation.signals.push_back({{"kind", tone.drift_hz_s == 0 ? "stationary" : "drift"},
                                  {"frequency_mhz", tone.frequency_mhz},
                                  {"drift_hz_s", tone.drift_hz_s + 0.0},
                                  {"snr", tone.snr},
                                  {"width_hz", tone.width_hz}});
    simulation.summary.push_back(fmt::format("tone at {:.7f} MHz, {:+.4f} Hz/s, S/N {}", tone.frequency_mhz,
                                             tone.drift_hz_s + 0.0, tone.snr));
  }
  for (const Impulse& impulse : scene.impulses) {
    simulation.signals.push_back(
        {{"kind", "impulse"},
         {"frequency_mhz", scene.header.frequency_mhz(static_cast<double>(impulse.channel))},
         {"spectrum", impulse.spectrum},
         {"sigmas", impulse.sigmas}});
  }
  return simulation;
}

}  // namespace beamsift::app
