#include "app/commands/cadence.hpp"

#include <spdlog/spdlog.h>

#include "app/commands/cadence_report.hpp"
#include "app/inputs.hpp"
#include "app/machine.hpp"
#include "io/logs/logged_scans.hpp"
#include "io/logs/observation.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::app {
namespace {

// The id comes out the same only for the same grouping of the same, unchanged files.
std::optional<ScanSamples> open_as_searched(const Scan& scan, std::vector<Inputs>& kept) {
  const Paths paths(scan.inputs.begin(), scan.inputs.end());
  for (const Grouping grouping : {Grouping::beams, Grouping::consecutive}) {
    Inputs inputs(paths, scan.settings.samples, grouping);
    if (inputs.empty()) continue;
    io::Observation observation(paths, inputs.headers(), scan.settings);
    if (observation.id != scan.observation) continue;
    if (!scan.absent_beams.empty()) observation.place_declared_beams();
    const Inputs& opened = kept.emplace_back(std::move(inputs));
    return ScanSamples{
        .header = opened.joint_header(), .field = observation.field(), .beams = opened.sources()};
  }
  return std::nullopt;
}

// `kept` owns the sources.
ScanSamples reopen_scan(const Scan& scan, std::vector<Inputs>& kept) {
  if (scan.failed) return {.why = "its search failed", .fault = "its search failed: " + scan.error};
  if (scan.is_stream()) return {.why = "it was a stream", .fault = "it was a stream, and cannot be reopened"};
  if (std::optional<ScanSamples> samples = open_as_searched(scan, kept)) return std::move(*samples);
  for (const std::string& path : scan.inputs) {
    std::error_code error;
    if (!std::filesystem::exists(path, error) && !error)
      return {.why = "its input is gone", .fault = path + " is gone"};
  }
  const Inputs inputs({scan.inputs.begin(), scan.inputs.end()}, scan.settings.samples);
  if (!inputs.errors().empty()) return {.why = "its input is unreadable", .fault = inputs.errors().front()};
  return {.why = "its input has changed", .fault = inputs.name() + " has changed since it was searched"};
}

// Returns whether nothing was wrong with the scan.
bool log_faults(const std::string& label, const Scan& scan, const ScanSamples& samples) {
  if (!samples.fault.empty()) {
    spdlog::error("{}: {}{}", label, samples.fault,
                  samples.beams.empty() ? "; it is judged from its logged lines alone" : "");
  } else if (!scan.error.empty()) {
    spdlog::warn("{}: it was searched only in part: {}", label, scan.error);
  }
  Index lost = scan.lines_logged;
  for (const auto& [first, lines] : scan.windows) lost -= std::ssize(lines);
  if (lost > 0)
    spdlog::error("{}: {} of its lines are not in the logs; was a rotated log compressed or removed?", label,
                  lost);
  return samples.fault.empty() && lost <= 0;
}

bool judge_cadence(Index number, const Cadence& scans, Machine& machine, const CadenceOptions& options,
                   const std::function<void(JudgedCadence)>& visit) {
  std::vector<Inputs> inputs;
  std::vector<ScanSamples> samples;
  for (const Scan& scan : scans) samples.push_back(reopen_scan(scan, inputs));
  std::vector<FollowedSignal> signals =
      follow_signals(scans, samples, options.rules, *machine.backend, machine.pool);
  bool sound = true;
  for (std::size_t i = 0; i < scans.size(); ++i)
    sound &= log_faults(fmt::format("cadence {}: scan {}", number, i + 1), scans[i], samples[i]);
  visit({number, scans, samples, std::move(signals)});
  return sound;
}

}  // namespace

int for_each_cadence(const config::Config& config, const CadenceOptions& options,
                     const std::function<void(JudgedCadence)>& visit) {
  std::vector<Scan> scans = io::read_scans(options.directory);
  select_scans(scans, options.roles);
  const auto unopened = [](const Scan& scan) { return !scan.opened(); };
  for (const Scan& scan : scans) {
    if (unopened(scan))
      spdlog::error("{}; it was not searched and is left out, which --skip accepts", scan.error);
  }
  bool sound = std::erase_if(scans, unopened) == 0;
  if (scans.empty()) throw UsageError(options.directory.string() + ": its logs have no drift observation");

  const std::vector<Cadence> cadences = find_cadences(std::move(scans), options.roles);
  for (Index number = 1; const Cadence& each : cadences) {
    const Index on = std::ranges::count(each, true, &Scan::on);
    if (options.rules.min_on > on)
      throw UsageError(fmt::format("--min-on is more than the {} ON scan(s) of cadence {}", on, number));
    ++number;
  }
  Machine machine(config);
  for (Index number = 1; const Cadence& each : cadences)
    sound &= judge_cadence(number++, each, machine, options, visit);
  return sound ? kDone : kFailed;
}

int cadence(const config::Config& config, const CadenceOptions& options) {
  return for_each_cadence(config, options, [&](JudgedCadence judged) {
    report_cadence(judged.number, judged.scans, std::move(judged.signals), options);
  });
}

}  // namespace beamsift::app
