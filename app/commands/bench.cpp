// `beamsift bench`: times the searches on simulated beams, and scores what they find against the simulated
// signals. docs/performance.md describes the workloads and gives the figures.

#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <array>
#include <random>
#include <set>

#include "app/commands/bench_voltages.hpp"
#include "app/commands/commands.hpp"
#include "app/commands/terminal.hpp"
#include "io/logs/records.hpp"
#include "library/kinds.hpp"
#include "library/machine.hpp"
#include "library/recovery.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/drift/kind.hpp"
#include "pipeline/graph/search_graph.hpp"
#include "pipeline/pulse/kind.hpp"

namespace beamsift::app {
namespace {

// Speed counts only at full sensitivity, so a benchmark fails if it recovers less than this share of its
// signals. The value is a judgement.
constexpr double kLeastRecovered = 0.99;

// Simulated beams with known signals, and the search that they get.
struct Workload {
  std::shared_ptr<const Search> search;
  std::vector<std::unique_ptr<Source>> beams;
  std::function<Recovery(std::span<const Candidate>)> score;
  bool live;  // the beams are read during each run
};

struct DriftShape {
  std::string_view name;
  Index beams;
  Index coarse_channels;
  Index spectra;
  Index coarse_size;
  double channel_hz;
  double spectrum_s;
  double max_rate_hz_s;
};

// Each drift workload has 4 GiB of samples.
constexpr std::array kDriftShapes{
    DriftShape{"drift-gbt", 1, 64, 16, 1 << 20, 2.794, 18.25, 4},
    DriftShape{"drift-meerkat", 64, 2, 64, 1 << 17, 1.594, 5.017, 10},
    DriftShape{"drift-long", 1, 8, 512, 1 << 18, 2, 0.5, 4},
};

struct PulseShape {
  std::string_view name;
  Index beams;
  Header (*header)(double duration_s);
  double dm_max;
  double max_width_s;
  double seconds = 120;
  bool repeats =
      false;  // it is too large to hold, so each run copies its samples from a RepeatingPulseSource
};

// The first two have about 24 GiB of samples each. On a CPU a pulse workload has only one beam, unless the
// user says more.
constexpr std::array kPulseShapes{
    PulseShape{"pulse-meerkat", 64, meerkat_pulse_header, 5000, 0.157},
    PulseShape{"pulse-parkes", 13, parkes_pulse_header, 2000, 0.1311},
    PulseShape{"pulse-chime", 32, chime_pulse_header, 13000, 0.16, 600, true},
};
constexpr double kSecondsPerPulse = 10;

// A simulated source that draws its random samples only in the first run. The buffer holds the whole input,
// so each region lands in the same place on every run, and the timed runs start from samples that are already
// in host memory.
template <class Simulated>
class DrawnOnce final : public Simulated {
 public:
  using Simulated::Simulated;

  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override {
    return drawn_.insert(out.data).second ? Simulated::read(region, out, pool) : std::vector<Gap>{};
  }

 private:
  std::set<const std::byte*> drawn_;
};

// Makes a beam from each of `scenes`. The search is scored against `scored`, which leaves out interference.
template <class Simulated, class AnyScene>
Workload assemble(std::shared_ptr<const Search> search, const std::vector<AnyScene>& scenes,
                  const std::vector<AnyScene>& scored, bool live, ThreadPool& pool) {
  std::vector<std::unique_ptr<Source>> beams(scenes.size());
  pool.for_each(std::ssize(scenes), 1, [&](Index beam) {
    beams[beam] = live ? std::make_unique<Simulated>(scenes[beam])
                       : std::make_unique<DrawnOnce<Simulated>>(scenes[beam]);
  });
  return {std::move(search), std::move(beams),
          [scored](std::span<const Candidate> found) { return score(scored, found); }, live};
}

Workload drift_workload(const DriftShape& shape, const BenchOptions& options, const BeamSettings& settings,
                        ThreadPool& pool) {
  const Index coarse_channels = options.coarse_channels > 0 ? options.coarse_channels : shape.coarse_channels;
  Header header = simulated_header(shape.spectra, coarse_channels * shape.coarse_size, shape.channel_hz,
                                   shape.spectrum_s);
  header.coarse_size = shape.coarse_size;
  std::vector<Scene> scenes;
  for (Index beam = 0; beam < (options.beams > 0 ? options.beams : shape.beams); ++beam) {
    Scene& scene = scenes.emplace_back(Scene{
        .header = header, .seed = static_cast<std::uint64_t>(beam + 1), .rolloff = 0.1, .dc_spike = true});
    for (Index coarse = 0; coarse < coarse_channels; ++coarse) {
      const std::vector<Tone> tones =
          random_tones(header, Range{coarse, coarse + 1}.scaled(shape.coarse_size), options.tones,
                       shape.max_rate_hz_s, options.tone_snr, (beam << 32) + coarse);
      scene.tones.insert(scene.tones.end(), tones.begin(), tones.end());
    }
  }
  return assemble<SceneSource>(
      drift_kind().search(
          {header, {std::ssize(scenes), settings}, {.max_rate_hz_s = shape.max_rate_hz_s}, {}}),
      scenes, scenes, options.live, pool);
}

Workload pulse_workload(const PulseShape& shape, const BenchOptions& options, const SearchSettings& settings,
                        bool has_device, ThreadPool& pool) {
  const Index beams = options.beams > 0 ? options.beams : (has_device ? shape.beams : 1);
  const double seconds = options.seconds > 0 ? options.seconds : shape.seconds;
  const Header header = shape.header(seconds);
  const PulsePopulation population{.count = std::max<Index>(1, std::llround(seconds / kSecondsPerPulse)),
                                   .snr = options.pulse_snr,
                                   .dm_max = 0.9 * shape.dm_max};
  std::vector<PulseScene> scenes;
  for (Index beam = 0; beam < beams; ++beam) {
    const auto seed = static_cast<std::uint64_t>(beam + 1);
    PulseScene& scene =
        scenes.emplace_back(PulseScene{header, seed, random_pulses(header, population, seed)});
    std::mt19937_64 random(seed);
    const double band_mhz = std::abs(header.channel_step_mhz) * static_cast<double>(header.channels);
    const double top_mhz = header.frequency_mhz(-0.5);
    for (DispersedPulse& pulse : scene.pulses) {
      pulse.high_mhz =
          top_mhz - band_mhz * (1 - options.pulse_band) * std::uniform_real_distribution<double>()(random);
      pulse.low_mhz = pulse.high_mhz - band_mhz * options.pulse_band;
    }
  }
  std::vector<PulseScene> crowded = scenes;
  const std::vector<DispersedPulse> impulses =
      random_impulses(header, std::llround(options.impulses * seconds / 60), 0);
  for (PulseScene& scene : crowded) std::ranges::copy(impulses, std::back_inserter(scene.pulses));
  if (options.busy) {
    const auto site = std::make_shared<const BusySite>(header, 1);
    std::mt19937_64 random(beams);
    std::lognormal_distribution<float> gain(0, kSiteGainScatter);
    for (PulseScene& scene : crowded) {
      scene.site = site;
      if (&scene != crowded.data()) scene.site_gain = gain(random);
    }
  }
  const PulseSettings chosen{.dm_max = shape.dm_max,
                             .max_width_s = shape.max_width_s,
                             .beam_mib = settings.of<PulseSettings>().beam_mib};
  const std::shared_ptr<const Search> search =
      pulse_kind().search({header, {beams, settings.beams}, chosen, {}});
  if (shape.repeats && !options.busy)
    return assemble<RepeatingPulseSource>(search, crowded, scenes, true, pool);
  return assemble<PulseSource>(search, crowded, scenes, options.live || shape.repeats, pool);
}

// Returns all workloads if `names` is empty. Throws UsageError for an unknown name.
std::vector<std::string> choose_workloads(const std::vector<std::string>& names) {
  std::vector<std::string> known;
  known.reserve(kDriftShapes.size() + kPulseShapes.size());
  for (const DriftShape& shape : kDriftShapes) known.emplace_back(shape.name);
  for (const PulseShape& shape : kPulseShapes) known.emplace_back(shape.name);
  known.emplace_back(kBeamformWorkload);
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0)
      throw UsageError(fmt::format("unknown workload '{}'; there are: {}", name, fmt::join(known, " ")));
  }
  return names.empty() ? known : names;
}

// Runs one workload, and returns the record that --json prints.
io::Json measure(const std::string& name, const config::Config& config, const BenchOptions& options,
                 Machine& machine) {
  const BackendLimits limits = machine.backend->limits();
  const auto* drift = std::ranges::find(kDriftShapes, name, &DriftShape::name);
  const auto* pulse = std::ranges::find(kPulseShapes, name, &PulseShape::name);
  const Workload workload =
      drift != kDriftShapes.end()
          ? drift_workload(*drift, options, config.search.beams, machine.pool)
          : pulse_workload(*pulse, options, config.search, limits.has_device, machine.pool);
  std::vector<Source*> sources(workload.beams.size());
  std::ranges::transform(workload.beams, sources.begin(), [](const auto& beam) { return beam.get(); });
  const MemoryPlan memory = workload.search->plan_memory(
      limits, config.buffer, {workload.live ? Intake::Kind::files : Intake::Kind::preloaded});
  SearchGraph graph(workload.search, memory, *machine.backend, machine.pool);

  std::vector<Candidate> found;
  const RunHooks hooks{
      .write = [&](std::vector<Candidate> batch) { std::ranges::move(batch, std::back_inserter(found)); }};
  graph.run(supply_from(sources), hooks);  // draws the samples and loads the kernels
  std::vector<std::pair<double, Outcome>> runs;
  for (Index run = 0; run < options.runs; ++run) {
    found.clear();
    const Stopwatch watch;
    Outcome outcome = graph.run(supply_from(sources), hooks);
    runs.emplace_back(watch.seconds(), std::move(outcome));
  }
  std::ranges::sort(runs, {}, [](const auto& run) { return run.first; });
  const auto& [median_s, outcome] = runs[runs.size() / 2];
  const double fastest_s = runs.front().first;
  const double slowest_s = runs.back().first;

  const Plan& plan = workload.search->plan();
  io::Json result{{"workload", name},
                  {"backend", machine.backend->name()},
                  {"device", machine.backend->device()},
                  {"runs", options.runs},
                  {"beams", plan.beams}};
  // The times are given per unit of work: a coarse channel of one beam, or a second of one beam.
  auto units = static_cast<double>(plan.beams);
  if (drift != kDriftShapes.end()) {
    const Index coarse_channels = plan.header.channels / drift->coarse_size;
    units *= static_cast<double>(coarse_channels);
    result.update({{"coarse_channels", coarse_channels},
                   {"ms_per_coarse_channel", 1e3 * median_s / units},
                   {"fastest_ms", 1e3 * fastest_s / units},
                   {"slowest_ms", 1e3 * slowest_s / units}});
  } else {
    units *= plan.header.duration_s();
    result.update({{"seconds", plan.header.duration_s()},
                   {"times_real_time", units / median_s},
                   {"fastest_times", units / fastest_s},
                   {"slowest_times", units / slowest_s}});
  }
  const Recovery recovery = workload.score(found);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  result.update({{"stage_ms", io::stages_record(outcome.times, 1e3 / units)},
                 {"injected", recovery.injected},
                 {"recovered", recovery.found},
                 {"mean_snr_kept", recovery.mean_kept},
                 {"fifth_percentile_kept", recovery.fifth_percentile_kept()},
                 {"other_lines", recovery.other_records},
                 {"other_candidates", recovery.other_candidates},
                 {"vetoed", recovery.vetoed},
                 {"dropped", outcome.dropped},
                 {"uploaded_mib", memory.device_bytes > 0 ? outcome.uploaded_bytes / kMebibyte : 0},
                 {"peak_host_mib", usage.ru_maxrss / 1024},
                 {"device_mib", memory.device_bytes / kMebibyte}});
  return result;
}

std::string as_text(const io::Json& result) {
  const auto number = [&](const char* key) { return result.at(key).get<double>(); };
  const bool pulses = result.contains("times_real_time");
  const std::string speed =
      pulses ? fmt::format("{:.4g} times real time over {} beam(s) (median of {}; {:.4g} to {:.4g})",
                           number("times_real_time"), number("beams"), number("runs"),
                           number("slowest_times"), number("fastest_times"))
             : fmt::format("{:.3g} ms per coarse channel (median of {}; {:.3g} to {:.3g})",
                           number("ms_per_coarse_channel"), number("runs"), number("fastest_ms"),
                           number("slowest_ms"));
  std::string stages;
  for (const auto& stage : result.at("stage_ms").items())
    stages += fmt::format(" {} {:.3g}", stage.key(), stage.value().get<double>());
  return fmt::format(
      "{} on {}: {}\n"
      "  stages, overlapping, ms{}:{}\n"
      "  recovered {} of {} {}, keeping {:.3f} of their S/N (5th percentile {:.3f}); {} of them vetoed; "
      "{} other records, {} of them candidates; {} dropped\n"
      "  peak memory: {} MiB on the host, {} MiB on the GPU\n",
      result.value("workload", ""), result.value("device", ""), speed, pulses ? " per beam-second" : "",
      stages, number("recovered"), number("injected"), pulses ? "pulses" : "tones", number("mean_snr_kept"),
      number("fifth_percentile_kept"), number("vetoed"), number("other_lines"), number("other_candidates"),
      number("dropped"), number("peak_host_mib"), number("device_mib"));
}

}  // namespace

int bench(const config::Config& config, const BenchOptions& options) {
  const std::vector<std::string> names = choose_workloads(options.workloads);
  connect_gpu_widely();
  Machine machine(config);
  int status = kDone;
  for (const std::string& name : names) {
    spdlog::info("{}: drawing the samples", name);
    const bool forms = name == kBeamformWorkload;
    const io::Json result =
        forms ? measure_beamforming(config, options, machine) : measure(name, config, options, machine);
    print(options.as_json ? io::to_line(result) : forms ? beamforming_text(result) : as_text(result));
    if (result.value("recovered", 0.0) < kLeastRecovered * result.value("injected", 0.0)) {
      spdlog::error("{}: under 99% of the signals were recovered", name);
      status = kFailed;
    }
  }
  return status;
}

}  // namespace beamsift::app
