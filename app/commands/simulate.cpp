// `beamsift simulate`: writes files of noise with known tones or pulses in them.

#include <fcntl.h>
#include <fmt/core.h>

#include <fstream>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "app/commands/commands.hpp"
#include "app/commands/terminal.hpp"
#include "io/file.hpp"
#include "io/formats/sigproc_header.hpp"
#include "io/formats/sigproc_writer.hpp"
#include "io/logs/records.hpp"
#include "library/machine.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/source.hpp"
#include "pipeline/drift/signal/scene.hpp"
#include "pipeline/injection/shared_noise.hpp"
#include "pipeline/pulse/fields.hpp"
#include "pipeline/pulse/signal/scene.hpp"

namespace beamsift::app {
namespace {

// One beam to write.
struct Simulation {
  std::unique_ptr<Source> source;
  io::Json signals = io::Json::array();  // for the truth file
  std::vector<std::string> summary;      // a line of text for each signal, to print
};

// Returns `header` with the size, the sampling and the source name that the options ask for.
Header shaped(Header header, const SimulateOptions& options) {
  header.source = options.source;
  header.spectra = options.spectra.value_or(header.spectra);
  header.channels = options.channels.value_or(header.channels);
  header.spectrum_s = options.spectrum_s.value_or(header.spectrum_s);
  header.first_channel_mhz = options.first_channel_mhz.value_or(header.first_channel_mhz);
  if (options.channel_hz) header.channel_step_mhz = -*options.channel_hz * 1e-6;
  if (options.ascending) header.channel_step_mhz = -header.channel_step_mhz;
  header.coarse_size = options.coarse_size;
  return header;
}

// The strengths of simulated interference. They are arbitrary, and ten times the default threshold or more.
constexpr double kRfiSnr = 100;
constexpr double kImpulseSigmas = 1000;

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

// Makes one beam of tones, counted from 0. Throws UsageError for a signal that lies outside the data.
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

// What all beams of pulses have in common. Each beam sees the interference with a gain of its own.
struct PulseSite {
  Header header;
  std::shared_ptr<const BusySite> busy;      // or null
  std::shared_ptr<const SharedNoise> noise;  // or null
};

PulseSite make_pulse_site(const SimulateOptions& options) {
  constexpr double kDefaultSeconds = 10;
  PulseSite site{shaped(meerkat_pulse_header(kDefaultSeconds), options)};
  if (site.header.channels < 2 || rising_mhz(site.header, 0) <= 0)
    throw UsageError("pulses need two channels or more, all above 0 MHz");
  if (options.busy) site.busy = std::make_shared<const BusySite>(site.header, options.seed);
  if (options.shared_sigmas > 0)
    site.noise = std::make_shared<const SharedNoise>(site.header.channels, options.seed);
  return site;
}

// Makes one beam of pulses, counted from 0. The pulses that the user listed are in beam 0, and each beam has
// its own noise and random pulses. Throws UsageError for a signal that lies outside the data.
Simulation simulate_pulses(const SimulateOptions& options, const PulseSite& site, Index beam) {
  PulseScene scene{.header = site.header,
                   .seed = static_cast<std::uint64_t>(options.seed + (beam << 32)),
                   .site = site.busy};
  const Header& header = scene.header;
  scene.pulses = random_pulses(
      header, {.count = options.random_pulses, .snr = options.snr, .dm_max = options.dm_max}, scene.seed);
  for (const std::vector<double>& values : options.pulses) {
    if (beam == 0) scene.pulses.push_back(make_pulse(header, values));
  }
  std::ranges::copy(random_impulses(header, options.rfi_pulses, ~options.seed),
                    std::back_inserter(scene.pulses));

  std::mt19937_64 random(scene.seed);
  if (beam > 0) scene.site_gain = std::lognormal_distribution<float>(0, kSiteGainScatter)(random);

  Simulation simulation{std::make_unique<PulseSource>(scene)};
  if (site.noise) {
    constexpr float kCountsPerSigma = 8;  // of a PulseScene's 8-bit samples
    simulation.source =
        with_shared_noise(std::move(simulation.source), site.noise,
                          kCountsPerSigma * scene.site_gain * static_cast<float>(options.shared_sigmas));
  }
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

// Whether the file's header has simulate's default source name, or is the header that the truth file
// describes. A truth file alone proves nothing, because a real recording may have taken the name afterwards.
bool was_simulated(const std::filesystem::path& file, const std::filesystem::path& truth_file) try {
  std::ifstream in(file, std::ios::binary);
  const Header header = io::parse_sigproc_header(in).header;
  if (header.source == SimulateOptions{}.source) return true;
  const io::Json found = io::header_record(header);
  const io::Json described = io::Json::parse(std::ifstream(truth_file)).at("header");
  return std::ranges::all_of(std::array{"source", "tstart", "tsamp", "fch1", "foff", "nchans", "nbits"},
                             [&](const char* key) { return found.at(key) == described.at(key); });
} catch (const InputError&) {
  return false;
} catch (const io::Json::exception&) {
  return false;
}

// Throws UsageError if writing `name` would destroy a file that simulate did not write. Other commands take
// their input files in the same place on the command line, and a slip must not cost a recording.
void require_replaceable(const std::string& name) {
  // The file is written as NAME.part and then renamed. Recorders use that suffix too.
  for (const std::string& file : {name, name + ".part"}) {
    if (!std::filesystem::exists(file)) continue;
    if (std::filesystem::is_regular_file(file) &&
        (std::filesystem::is_empty(file) || was_simulated(file, name + ".truth.json")))
      continue;
    throw UsageError(file + ": it exists, and simulate did not write it; choose another name, or remove it");
  }
}

}  // namespace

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

int simulate(const Paths& files, const SimulateOptions& options) {
  if (files.front().extension() == ".raw") return simulate_voltages(files.front(), options);
  for (const std::filesystem::path& file : files) require_replaceable(file);
  if (std::set(files.begin(), files.end()).size() < files.size())
    throw UsageError("each beam needs a file of its own");
  const PulseSite site = options.for_pulses ? make_pulse_site(options) : PulseSite{};
  ThreadPool pool(thread_count(0));
  std::vector<std::vector<std::string>> summaries(files.size());
  pool.for_each(std::ssize(files), 1, [&](Index beam) {
    const std::filesystem::path& file = files[beam];
    const Simulation simulation =
        options.for_pulses ? simulate_pulses(options, site, beam) : simulate_tones(options, beam);
    io::write_sigproc(file, *simulation.source, pool);
    const io::Json truth{{"schema", 1},
                         {"beam", beam},
                         {"header", io::header_record(simulation.source->header())},
                         {"signals", simulation.signals}};
    io::File(file.string() + ".truth.json", O_WRONLY | O_CREAT | O_TRUNC).write(io::to_line(truth));
    summaries[beam] = simulation.summary;
  });
  for (std::size_t beam = 0; beam < files.size(); ++beam) {
    for (const std::string& line : summaries[beam])
      print(fmt::format("{}: {}\n", printable(files[beam].string()), line));
  }
  return kDone;
}

}  // namespace beamsift::app
