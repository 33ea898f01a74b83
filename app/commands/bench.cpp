#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include "app/commands/terminal.hpp"
#include "app/commands/workloads.hpp"
#include "io/logs/records.hpp"
#include "library/machine.hpp"
#include "pipeline/graph/search_graph.hpp"

namespace beamsift::app {
namespace {

// Seconds for whole runs.
struct Timing {
  double median;
  double fastest;
  double slowest;
};

// Adds the headline figures, and returns the units of work that stage times are given per.
double add_speed_by_coarse_channel(io::Json& result, const Plan& plan, Index coarse_size, Timing seconds) {
  const Index coarse_channels = plan.header.channels / coarse_size;
  const auto units = static_cast<double>(plan.beams * coarse_channels);
  result.update({{"beams", plan.beams},
                 {"coarse_channels", coarse_channels},
                 {"ms_per_coarse_channel", 1e3 * seconds.median / units},
                 {"fastest_ms", 1e3 * seconds.fastest / units},
                 {"slowest_ms", 1e3 * seconds.slowest / units}});
  return units;
}

double add_speed_by_time(io::Json& result, const Plan& plan, Timing seconds) {
  const double units = static_cast<double>(plan.beams) * plan.header.duration_s();
  result.update({{"beams", plan.beams},
                 {"seconds", plan.header.duration_s()},
                 {"times_real_time", units / seconds.median},
                 {"fastest_times", units / seconds.fastest},
                 {"slowest_times", units / seconds.slowest}});
  return units;
}

io::Json measure(const std::string& name, const config::Config& config, const BenchOptions& options,
                 Machine& machine) {
  const BackendLimits limits = machine.backend->limits();
  const Workload workload =
      make_workload(name, options, config.search.beams, limits.has_device, machine.pool);
  std::vector<Source*> sources(workload.beams.size());
  std::ranges::transform(workload.beams, sources.begin(), [](const auto& beam) { return beam.get(); });
  const MemoryPlan memory = workload.search->plan_memory(
      limits, config.buffer, {options.live ? Intake::Kind::files : Intake::Kind::preloaded});
  SearchGraph graph(workload.search, memory, *machine.backend, machine.pool);

  std::vector<std::vector<Candidate>> batches;
  const RunHooks hooks{.write = [&](std::vector<Candidate> lines) { batches.push_back(std::move(lines)); }};
  graph.run(supply_from(sources), hooks);  // draws the samples and loads the kernels
  std::vector<std::pair<double, Outcome>> runs;
  for (Index run = 0; run < options.runs; ++run) {
    batches.clear();
    const Stopwatch watch;
    Outcome outcome = graph.run(supply_from(sources), hooks);
    runs.emplace_back(watch.seconds(), std::move(outcome));
  }
  std::ranges::sort(runs, {}, [](const auto& run) { return run.first; });
  const Timing timing{runs[runs.size() / 2].first, runs.front().first, runs.back().first};
  const Outcome& outcome = runs[runs.size() / 2].second;

  io::Json result{{"workload", name},
                  {"backend", machine.backend->name()},
                  {"device", machine.backend->device()},
                  {"runs", options.runs}};
  const Plan& plan = workload.search->plan();
  const double to_ms = 1e3 / (workload.coarse_size > 0
                                  ? add_speed_by_coarse_channel(result, plan, workload.coarse_size, timing)
                                  : add_speed_by_time(result, plan, timing));
  std::vector<Candidate> lines;
  for (const std::vector<Candidate>& batch : batches) lines.insert(lines.end(), batch.begin(), batch.end());
  const Recovery recovery = workload.score(lines);

  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  result.update({{"stage_ms", io::stages_record(outcome.times, to_ms)},
                 {"injected", recovery.injected},
                 {"recovered", recovery.found},
                 {"mean_snr_kept", recovery.mean_kept},
                 {"fifth_percentile_kept", recovery.fifth_percentile_kept()},
                 {"other_lines", recovery.other_lines},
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
      "{} other lines, {} of them candidates; {} dropped\n"
      "  peak memory: {} MiB on the host, {} MiB on the GPU\n",
      result.value("workload", ""), result.value("device", ""), speed, pulses ? " per beam-second" : "",
      stages, number("recovered"), number("injected"), pulses ? "pulses" : "tones", number("mean_snr_kept"),
      number("fifth_percentile_kept"), number("vetoed"), number("other_lines"), number("other_candidates"),
      number("dropped"), number("peak_host_mib"), number("device_mib"));
}

}  // namespace

int bench(const config::Config& config, const BenchOptions& options) {
  const std::vector<std::string> names = choose_workloads(options.workloads);
  Machine machine(config);
  int status = kDone;
  for (const std::string& name : names) {
    spdlog::info("{}: drawing the samples", name);
    const io::Json result = measure(name, config, options, machine);
    print(options.as_json ? io::to_line(result) : as_text(result));
    // Speed counts only at full sensitivity.
    if (result.value("recovered", 0.0) < 0.99 * result.value("injected", 0.0)) {
      spdlog::error("{}: under 99% of the signals were recovered", name);
      status = kFailed;
    }
  }
  return status;
}

}  // namespace beamsift::app
