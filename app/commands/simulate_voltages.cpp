// `beamsift simulate FILE.raw`: writes the voltages of a dish or an array with known tones, and its recipe.

#include <fmt/core.h>

#include "app/commands/commands.hpp"
#include "app/commands/terminal.hpp"
#include "io/logs/records.hpp"
#include "io/voltage/raw_header.hpp"
#include "io/voltage/raw_writer.hpp"
#include "io/voltage/recipe_file.hpp"
#include "library/machine.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/voltage/beamforming.hpp"
#include "pipeline/voltage/scene.hpp"

namespace beamsift::app {
namespace {

// By default the file has 64 MiB, and `search` chooses its FFT's size unasked.
constexpr Index kUsualCoarseChannels = 4;
constexpr Index kUsualSpectra = 16;
constexpr double kUsualFineHz = 2;
constexpr Index kMostBlockSamples = 8192;
// A block and the recipe are each held in memory.
constexpr double kMostHeldBytes = 1 << 30;
// As for the interference of a simulated filterbank.
constexpr double kLocalToneSnr = 100;

ArrayScene shape_array(const SimulateOptions& options) {
  const Index size = options.voltages.fft_size;
  const Index channels = options.channels.value_or(kUsualCoarseChannels * size);
  if ((size & (size - 1)) != 0 || channels % size != 0)
    throw UsageError("--fft-size must be a power of two, and --channels a multiple of it");
  const double coarse_hz = options.channel_hz.value_or(kUsualFineHz) * static_cast<double>(size);
  const Index spectra = options.spectra.value_or(kUsualSpectra);
  const double seconds = 1.0 * spectra * options.voltages.integrate * size / coarse_hz;
  const double block_bytes =
      4.0 * options.antennas * channels * std::min(1.0, 1.0 * kMostBlockSamples / size);
  if (block_bytes > kMostHeldBytes ||
      sizeof(double) * seconds * options.beams * options.antennas > kMostHeldBytes ||
      seconds * coarse_hz > kOpenEnded)
    throw UsageError(
        "a block, or the recipe, would be past the limit of 1 GiB; simulate fewer channels or spectra");
  ArrayScene scene{
      .header = simulated_voltages(options.antennas, channels / size, coarse_hz, spectra, options.voltages),
      .settings = options.voltages,
      .beams = options.antennas > 1 ? options.beams : 1,
      .seed = static_cast<std::uint64_t>(options.seed)};
  VoltageHeader& header = scene.header;
  const double first_mhz = options.first_channel_mhz.value_or(header.centre_mhz - header.band_mhz / 2);
  if (!options.ascending) header.band_mhz = -header.band_mhz;
  header.centre_mhz = first_mhz + header.band_mhz / 2;
  if (header.centre_mhz <= std::abs(header.band_mhz) / 2)
    throw UsageError("voltages need a band above 0 MHz");
  header.source = options.source;
  header.obsid = fmt::format("simulated:{}", options.seed);
  header.bits = options.bits;
  return scene;
}

void add_array_tones(const SimulateOptions& options, const Header& header, ArrayScene& scene) {
  using From = ArrayTone::From;
  std::uint64_t seed = scene.seed;
  const auto draw = [&](Index count, double max_drift_hz_s, double snr) {
    return random_tones(header, {0, header.channels}, count, max_drift_hz_s, snr, seed += Index{1} << 32);
  };
  for (const std::vector<double>& values : options.tones) {
    scene.tones.push_back({make_tone(header, values), From::beam, 0});
    if (scene.tones.back().tone.width_hz != 0 || scene.tones.back().tone.snr < 0)
      throw UsageError("in voltages, a --tone has no width, and no S/N under 0");
  }
  for (Index beam = 0; beam < scene.beams; ++beam) {
    for (const Tone& tone : draw(options.random_tones, options.max_drift_hz_s, options.snr))
      scene.tones.push_back({tone, From::beam, beam});
  }
  for (const Tone& tone : draw(options.rfi_tones, 0, kLocalToneSnr))
    scene.tones.push_back({tone, From::elsewhere, std::ssize(scene.tones)});
  for (const Tone& tone : draw(options.antenna_tones, options.max_drift_hz_s, options.snr))
    scene.tones.push_back({tone, From::antenna, std::ssize(scene.tones) % options.antennas});
}

// As for filterbanks, a slip must not cost a recording, or its recipe.
void require_simulated(const std::string& raw, const std::string& recipe) {
  for (const std::string& file : {raw, raw + ".part", recipe, recipe + ".part"}) {
    if (!std::filesystem::exists(file) ||
        (std::filesystem::is_regular_file(file) && std::filesystem::is_empty(file)))
      continue;
    if (!io::is_simulated_raw(file.starts_with(recipe) ? raw : file))
      throw UsageError(file +
                       ": it exists, and simulate did not write it; choose another name, or remove it");
  }
}

}  // namespace

int simulate_voltages(const std::filesystem::path& file, const SimulateOptions& options) {
  const std::string recipe =
      io::raw_stem(file).value_or(std::filesystem::path(file).replace_extension()).string() + ".bfr5";
  require_simulated(file, recipe);
  ArrayScene scene = shape_array(options);
  const Header header = formed_header(scene.header, scene.settings);
  add_array_tones(options, header, scene);
  const ArraySource source(scene);
  ThreadPool pool(thread_count(0));
  io::write_raw(file, source, std::min(kMostBlockSamples, scene.settings.fft_size), pool);
  if (options.antennas > 1) {
    io::write_recipe(recipe, source.recipe());
  } else {
    std::filesystem::remove(recipe);
  }

  io::Json signals = io::Json::array();
  for (const auto& [tone, from, place] : scene.tones) {
    const char* where = from == ArrayTone::From::beam      ? "beam"
                        : from == ArrayTone::From::antenna ? "antenna"
                                                           : nullptr;
    signals.push_back({{"kind", tone.drift_hz_s == 0 ? "stationary" : "drift"},
                       {"frequency_mhz", tone.frequency_mhz},
                       {"drift_hz_s", tone.drift_hz_s + 0.0},
                       {"snr", tone.snr}});
    if (where != nullptr) signals.back()[where] = place;
    print(fmt::format("{}: tone at {:.7f} MHz, {:+.4f} Hz/s, S/N {}, in {}\n", printable(file.string()),
                      tone.frequency_mhz, tone.drift_hz_s + 0.0, tone.snr,
                      where != nullptr ? fmt::format("{} {}", where, place) : "all antennas"));
  }
  io::write_file(std::filesystem::absolute(file).string() + ".truth.json",
                 io::to_line({{"schema", 1}, {"header", io::header_record(header)}, {"signals", signals}}));
  return kDone;
}

}  // namespace beamsift::app
