#include "app/commands/bench_voltages.hpp"

#include <fmt/core.h>

#include <set>

#include "io/logs/records.hpp"
#include "library/kinds.hpp"
#include "library/recovery.hpp"
#include "pipeline/drift/kind.hpp"
#include "pipeline/graph/search_graph.hpp"
#include "pipeline/voltage/memory.hpp"
#include "pipeline/voltage/producer.hpp"
#include "pipeline/voltage/scene.hpp"

namespace beamsift::app {
namespace {

// MeerKAT's L band in its mode of 4,096 coarse channels, as Breakthrough Listen searches it. The spectra fill
// a recording of 290 s.
constexpr double kMeerkatCoarseHz = 856e6 / 4096;
constexpr Index kMeerkatFftSize = 131072;
constexpr Index kMeerkatBeams = 64;
constexpr Index kMeerkatSpectra = 57;
constexpr double kMeerkatRateHzS = 10;
// A GPU gets enough coarse channels for several tiles, and the CPU what it can do in about a minute.
constexpr Index kGpuCoarseChannels = 8;
constexpr Index kCpuSpectra = 8;

// Gives the voltages of one coarse channel for every channel, since one takes 15 GB. They are drawn only the
// first time that they are read into each place, so the timed runs start from voltages in host memory. The
// beams' delays are a few ns, so the weights of a neighbouring channel steer them just as well.
class RepeatedChannel final : public ArraySource {
 public:
  RepeatedChannel(ArrayScene scene, Index channel) : ArraySource(std::move(scene)), channel_(channel) {}

  bool read(Index /*channel*/, Range samples, Rows out, ThreadPool& pool) const override {
    return !drawn_.insert(out.data).second || ArraySource::read(channel_, samples, out, pool);
  }

 private:
  Index channel_;
  mutable std::set<const std::byte*> drawn_;  // only the producer's thread reads
};

// The tones that each beam should show: those of the channel `drawn`, again in every coarse channel.
std::vector<Scene> repeated_tones(const ArrayScene& scene, const Beamforming& forming, Index drawn) {
  std::vector<Scene> beams(forming.beams(), Scene{forming.header});
  for (Index coarse = 0; coarse < scene.header.channels; ++coarse) {
    for (const ArrayTone& own : scene.tones) {
      Tone& tone = beams[own.place].tones.emplace_back(own.tone);
      tone.frequency_mhz += static_cast<double>(coarse - drawn) * scene.header.coarse_mhz();
    }
  }
  return beams;
}

}  // namespace

io::Json measure_beamforming(const config::Config& config, const BenchOptions& options, Machine& machine) {
  const BackendLimits limits = machine.backend->limits();
  const auto chosen = [&](Index given, Index on_gpu, Index on_cpu) {
    return given > 0 ? given : limits.has_device ? on_gpu : on_cpu;
  };
  const VoltageSettings settings{.fft_size = kMeerkatFftSize};
  const Index coarse_channels = chosen(options.coarse_channels, kGpuCoarseChannels, 1);
  ArrayScene scene{
      .header = simulated_voltages(options.antennas, coarse_channels, kMeerkatCoarseHz,
                                   chosen(options.spectra, kMeerkatSpectra, kCpuSpectra), settings),
      .settings = settings,
      .beams = chosen(options.beams, kMeerkatBeams, kMeerkatBeams)};
  const Header header = formed_header(scene.header, settings);
  const Index drawn = coarse_channels / 2;
  for (const Tone& tone : random_tones(header, Range{drawn, drawn + 1}.scaled(kMeerkatFftSize), options.tones,
                                       kMeerkatRateHzS, options.tone_snr, scene.seed)) {
    // A step of 13 spreads a few tones over the whole grid of beams.
    scene.tones.push_back({tone, ArrayTone::From::beam, 13 * std::ssize(scene.tones) % scene.beams});
  }
  const auto source = std::make_shared<RepeatedChannel>(scene, drawn);
  const Beamforming forming(source, header, settings.integrate, source->recipe());
  std::vector<std::optional<Header>> headers;
  for (Index beam = 0; beam < forming.beams(); ++beam) headers.emplace_back(forming.beam_header(beam));
  const std::shared_ptr<const Search> search =
      drift_kind().search({header,
                           {forming.beams(), config.search.beams, headers},
                           {.max_rate_hz_s = kMeerkatRateHzS, .window_s = header.duration_s()},
                           {}});
  const MemoryPlan memory = BeamformerPlanner(forming, true).plan_memory(*search, limits, config.buffer);
  SearchGraph graph(search, memory, *machine.backend, machine.pool);

  // The first run draws the voltages and loads the kernels.
  std::vector<Candidate> found;
  std::multimap<double, Outcome> runs;
  for (Index run = 0; run <= options.runs; ++run) {
    found.clear();
    const Stopwatch watch;
    Outcome outcome = graph.run(supply_from(forming, make_voltage_kernels),
                                {.write = [&](const std::vector<Candidate>& more) {
                                  found.insert(found.end(), more.begin(), more.end());
                                }});
    if (run > 0) runs.emplace(watch.seconds(), std::move(outcome));
  }
  const auto& [median_s, outcome] = *std::next(runs.begin(), options.runs / 2);
  const double gigabytes = 1e-9 * static_cast<double>(options.antennas * coarse_channels *
                                                      scene.header.samples * scene.header.sample_bytes());
  const Recovery recovery = score(repeated_tones(scene, forming, drawn), found);
  return {{"workload", kBeamformWorkload},
          {"backend", machine.backend->name()},
          {"device", machine.backend->device()},
          {"runs", options.runs},
          {"antennas", options.antennas},
          {"beams", forming.beams()},
          {"coarse_channels", coarse_channels},
          {"seconds", header.duration_s()},
          {"gb_per_s", gigabytes / median_s},
          {"fastest_gb_per_s", gigabytes / runs.begin()->first},
          {"slowest_gb_per_s", gigabytes / runs.rbegin()->first},
          {"upload_gb_per_s", limits.has_device ? io::Json(1e-9 * static_cast<double>(outcome.voltage_bytes) /
                                                           outcome.voltage_upload_s)
                                                : io::Json()},
          {"times_read", 1e-9 * static_cast<double>(outcome.voltage_bytes) / gigabytes},
          {"stage_ms", io::stages_record(outcome.times, 1e3 / static_cast<double>(coarse_channels))},
          {"injected", recovery.injected},
          {"recovered", recovery.found},
          {"mean_snr_kept", recovery.mean_kept},
          {"vetoed", recovery.vetoed},
          {"other_lines", recovery.other_records},
          {"dropped", outcome.dropped},
          {"host_mib", memory.host_bytes / kMebibyte},
          {"device_mib", memory.device_bytes / kMebibyte}};
}

std::string beamforming_text(const io::Json& result) {
  const auto number = [&](const char* key) { return result.at(key).get<double>(); };
  return fmt::format(
      "{} on {}: {:.3g} GB/s of voltages (median of {}; {:.3g} to {:.3g}){}\n"
      "  {} antennas, {} beams, {} coarse channel(s) of {:.4g} s\n"
      "  recovered {} of {} tones, keeping {:.3f} of their S/N; {} of them vetoed; {} other records; {} "
      "dropped\n"
      "  planned memory: {} MiB on the host, {} MiB on the GPU\n",
      kBeamformWorkload, result.value("device", ""), number("gb_per_s"), number("runs"),
      number("slowest_gb_per_s"), number("fastest_gb_per_s"),
      result.at("upload_gb_per_s").is_null()
          ? ""
          : fmt::format("; the upload alone takes {:.3g}", number("upload_gb_per_s")),
      number("antennas"), number("beams"), number("coarse_channels"), number("seconds"), number("recovered"),
      number("injected"), number("mean_snr_kept"), number("vetoed"), number("other_lines"), number("dropped"),
      number("host_mib"), number("device_mib"));
}

}  // namespace beamsift::app
