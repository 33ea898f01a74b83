#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <set>

#include "app/commands.hpp"
#include "app/machine.hpp"
#include "app/terminal.hpp"
#include "io/logs/records.hpp"
#include "pipeline/data/errors.hpp"
#include "pipeline/graph/search_graph.hpp"
#include "pipeline/simulation/recovery.hpp"

namespace beamsift::app {
namespace {

struct Workload {
  std::string_view name;
  Index beams;
  Index coarse_channels;
  Index spectra;
  Index coarse_size;
  double channel_hz;
  double spectrum_s;
  double max_rate_hz_s;
};

// Each is 4 GiB of samples.
constexpr std::array kWorkloads{
    Workload{"drift-gbt", 1, 64, 16, 1 << 20, 2.794, 18.25, 4},
    Workload{"drift-meerkat", 64, 2, 64, 1 << 17, 1.594, 5.017, 10},
    Workload{"drift-long", 1, 8, 512, 1 << 18, 2, 0.5, 4},
};

// The ring holds the whole input, so each part lands in the same place on every run. It is drawn the
// first time; later runs start, as a benchmark should, from samples that are already in host memory.
class DrawnOnce final : public SceneSource {
 public:
  using SceneSource::SceneSource;

  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override {
    return drawn_.insert(out.data).second ? SceneSource::read(region, out, pool) : std::vector<Gap>{};
  }

 private:
  std::set<const std::byte*> drawn_;
};

Scene make_scene(const Workload& workload, const BenchOptions& options, Index beam) {
  Scene scene{.header = simulated_header(workload.spectra, workload.coarse_channels * workload.coarse_size,
                                         workload.channel_hz, workload.spectrum_s),
              .seed = static_cast<std::uint64_t>(beam + 1),
              .rolloff = 0.1,
              .dc_spike = true};
  scene.header.coarse_size = workload.coarse_size;
  for (Index coarse = 0; coarse < workload.coarse_channels; ++coarse) {
    const std::vector<Tone> tones =
        random_tones(scene.header, Range{coarse, coarse + 1}.scaled(workload.coarse_size), options.tones,
                     workload.max_rate_hz_s, options.tone_snr, (beam << 32) + coarse);
    scene.tones.insert(scene.tones.end(), tones.begin(), tones.end());
  }
  return scene;
}

io::Json measure(const Workload& workload, const config::Config& config, const BenchOptions& options,
                 Machine& machine) {
  std::vector<Scene> scenes;
  std::vector<std::unique_ptr<Source>> owners;
  std::vector<Source*> sources;
  for (Index beam = 0; beam < workload.beams; ++beam) {
    scenes.push_back(make_scene(workload, options, beam));
    sources.push_back(owners.emplace_back(std::make_unique<DrawnOnce>(scenes.back())).get());
  }
  const DriftPlan plan(scenes.front().header, workload.beams, {.max_rate_hz_s = workload.max_rate_hz_s}, {});
  const MemoryPlan memory =
      plan_memory(plan, machine.backend->limits(), config.buffer, RingDepth::whole_input);
  SearchGraph graph(plan, memory, *machine.backend, machine.pool);

  std::vector<Candidate> lines;
  const RunHooks hooks{.write = [&](const std::vector<Candidate>& more) {
    lines.insert(lines.end(), more.begin(), more.end());
  }};
  graph.run(sources, hooks);  // draws the samples and loads the kernels
  std::vector<std::pair<double, Outcome>> runs;
  for (Index run = 0; run < options.runs; ++run) {
    lines.clear();
    const Stopwatch watch;
    Outcome outcome = graph.run(sources, hooks);
    runs.emplace_back(watch.seconds(), std::move(outcome));
  }
  std::ranges::sort(runs, {}, [](const auto& run) { return run.first; });
  const auto& [median_s, outcome] = runs[runs.size() / 2];

  const Recovery recovery = score(scenes, lines);
  const double to_ms = 1e3 / static_cast<double>(workload.beams * workload.coarse_channels);
  const StageTimes& times = outcome.times;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return {{"workload", workload.name},
          {"backend", machine.backend->name()},
          {"device", machine.backend->device()},
          {"beams", workload.beams},
          {"coarse_channels", workload.coarse_channels},
          {"runs", options.runs},
          {"ms_per_coarse_channel", median_s * to_ms},
          {"fastest_ms", runs.front().first * to_ms},
          {"slowest_ms", runs.back().first * to_ms},
          {"stage_ms",
           {{"read", times.read * to_ms},
            {"upload", times.upload * to_ms},
            {"calibrate", times.calibrate * to_ms},
            {"search", times.search * to_ms},
            {"refine", times.refine * to_ms},
            {"sift", times.sift * to_ms}}},
          {"injected", recovery.injected},
          {"recovered", recovery.found},
          {"mean_snr_kept", recovery.mean_kept},
          {"other_lines", recovery.other_lines},
          {"dropped", outcome.dropped},
          {"uploaded_mib", memory.device_bytes > 0 ? outcome.uploaded_bytes / kMebibyte : 0},
          {"peak_host_mib", usage.ru_maxrss / 1024},
          {"device_mib", memory.device_bytes / kMebibyte}};
}

std::string as_text(const io::Json& result) {
  const auto number = [&](const char* key) { return result.at(key).get<double>(); };
  std::string stages;
  for (const auto& stage : result.at("stage_ms").items())
    stages += fmt::format(" {} {:.3g}", stage.key(), stage.value().get<double>());
  return fmt::format(
      "{} on {}: {:.3g} ms per coarse channel (median of {}; {:.3g} to {:.3g})\n"
      "  stages, overlapping, ms:{}\n"
      "  recovered {} of {} tones, keeping {:.3f} of their S/N; {} other lines, {} dropped\n"
      "  peak memory: {} MiB on the host, {} MiB on the GPU\n",
      result.value("workload", ""), result.value("device", ""), number("ms_per_coarse_channel"),
      number("runs"), number("fastest_ms"), number("slowest_ms"), stages, number("recovered"),
      number("injected"), number("mean_snr_kept"), number("other_lines"), number("dropped"),
      number("peak_host_mib"), number("device_mib"));
}

std::vector<Workload> choose(const std::vector<std::string>& names) {
  if (names.empty()) return {kWorkloads.begin(), kWorkloads.end()};
  std::vector<Workload> chosen;
  for (const std::string& name : names) {
    const auto* found = std::ranges::find(kWorkloads, name, &Workload::name);
    if (found == kWorkloads.end()) {
      std::string known;
      for (const Workload& workload : kWorkloads) known += fmt::format(" {}", workload.name);
      throw UsageError(fmt::format("unknown workload '{}'; there are:{}", name, known));
    }
    chosen.push_back(*found);
  }
  return chosen;
}

}  // namespace

int bench(const config::Config& config, const BenchOptions& options) {
  const std::vector<Workload> workloads = choose(options.workloads);
  Machine machine(config);
  int status = kDone;
  for (Workload workload : workloads) {
    if (options.coarse_channels > 0) workload.coarse_channels = options.coarse_channels;
    spdlog::info("{}: drawing the samples", workload.name);
    const io::Json result = measure(workload, config, options, machine);
    print(options.as_json ? io::to_line(result) : as_text(result));
    // Speed counts only at full sensitivity.
    if (result.value("recovered", 0.0) < 0.99 * result.value("injected", 0.0)) {
      spdlog::error("{}: under 99% of the tones were recovered", workload.name);
      status = kFailed;
    }
  }
  return status;
}

}  // namespace beamsift::app
