#include "app/commands/cadence.hpp"

#include <spdlog/spdlog.h>

#include "io/logs/logged_scans.hpp"
#include "io/logs/searched_files.hpp"
#include "library/inputs.hpp"
#include "library/kinds.hpp"
#include "library/machine.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {
namespace {

// Opens a scan's files as its search did, or says why they cannot be used. Appends the owner of the sources
// to `kept`.
ScanSamples reopen_scan(const std::filesystem::path& directory, const Scan& scan, std::vector<Inputs>& kept,
                        ThreadPool& pool) {
  using State = io::SearchedFile::State;
  if (scan.failed) return {.why = "its search failed", .fault = "its search failed: " + scan.error};
  if (scan.is_stream()) return {.why = "it was a stream", .fault = "it was a stream, and cannot be reopened"};
  Paths paths;
  std::multiset<State> states;
  for (Index input = 0; input < std::ssize(scan.inputs); ++input) {
    const io::SearchedFile file = io::find_searched_file(directory, scan, input, pool);
    // A file that the search could not open was no part of the scan, and so is not missed.
    const bool searched = scan.content.empty() ? scan.error.empty() : !scan.content[input].empty();
    if (file.state == State::gone && (searched || scan.inputs.size() == 1))
      return {.why = "its input is gone", .fault = file.path.string() + " is gone"};
    paths.push_back(file.path);
    states.insert(file.state);
  }
  const Inputs& inputs =
      kept.emplace_back(paths, scan.settings.samples, std::ssize(scan.beams), Grouping::beams);
  io::Observation observation = inputs.observation(scan.settings);
  const bool unchanged = !states.contains(State::changed) &&
                         (!states.contains(State::unknown) || !scan.content.empty() ||
                          observation.first_release_id(paths, scan.inputs) == scan.observation);
  if (unchanged && !inputs.empty()) {
    observation.beam_numbers = scan.beams;
    return {.header = inputs.joint_header(), .field = observation.field(), .beams = inputs.sources()};
  }
  if (!inputs.errors().empty()) return {.why = "its input is unreadable", .fault = inputs.errors().front()};
  return {.why = "its input has changed", .fault = inputs.name() + " has changed since it was searched"};
}

// Returns whether nothing was wrong with the scan.
bool log_faults(const std::string& label, const Scan& scan, const ScanSamples& samples) {
  if (!samples.fault.empty()) {
    spdlog::error("{}: {}{}", label, samples.fault,
                  samples.beams.empty() ? "; it is judged from its logged candidates alone" : "");
  } else if (!scan.error.empty()) {
    spdlog::warn("{}: it was searched only in part: {}", label, scan.error);
  }
  Index lost = scan.candidates_logged;
  for (const auto& [first, tones] : scan.windows) lost -= std::ssize(tones);
  if (lost > 0)
    spdlog::error("{}: {} of its candidates are not in the logs; was a rotated log compressed or removed?",
                  label, lost);
  return samples.fault.empty() && lost <= 0;
}

// Follows the signals of one cadence and visits it. Returns whether nothing was wrong with any scan.
bool judge_cadence(Index number, const Cadence& scans, Machine& machine, const CadenceOptions& options,
                   const std::function<void(const JudgedCadence&)>& visit) {
  std::vector<Inputs> inputs;
  std::vector<ScanSamples> samples;
  for (const Scan& scan : scans)
    samples.push_back(reopen_scan(options.directory, scan, inputs, machine.pool));
  std::vector<FollowedSignal> signals =
      follow_signals(scans, samples, options.rules, *machine.backend, drift_kind().kernels, machine.pool);
  std::ranges::stable_sort(signals, std::greater{},
                           [](const FollowedSignal& signal) { return signal.strongest->snr; });
  bool sound = true;
  for (std::size_t i = 0; i < scans.size(); ++i)
    sound &= log_faults(fmt::format("cadence {}: scan {}", number, i + 1), scans[i], samples[i]);
  visit({number, scans, samples, std::move(signals)});
  return sound;
}

}  // namespace

int for_each_cadence(const config::Config& config, const CadenceOptions& options,
                     const std::function<void(const JudgedCadence&)>& visit) {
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
  for (Index number = 0; const Cadence& each : cadences) {
    ++number;
    if (options.observation.empty() || std::ranges::count(each, options.observation, &Scan::observation) > 0)
      sound &= judge_cadence(number, each, machine, options, visit);
  }
  return sound ? kDone : kFailed;
}

}  // namespace beamsift::app
