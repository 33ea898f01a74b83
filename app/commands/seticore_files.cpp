#include "app/commands/seticore_files.hpp"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>

#include "app/commands/terminal.hpp"
#include "io/logs/log_reader.hpp"
#include "io/logs/repeats.hpp"
#include "io/products/candidate_samples.hpp"
#include "io/seticore/hits_folder.hpp"
#include "io/seticore/messages.hpp"
#include "library/machine.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {
namespace {

// The observations that pass the filter and suit the format, by id.
std::map<std::string, io::LoggedObservation> observations_to_export(const CandidatesOptions& options) {
  std::map<std::string, io::LoggedObservation> chosen;
  io::for_each_observation(options.directory, [&](const io::LoggedObservation& observation) {
    if (observation.passes(options.filter) && io::suits_seticore_format(observation, options.format))
      chosen.insert_or_assign(observation.id, observation);
  });
  return chosen;
}

}  // namespace

int export_for_seticore(const CandidatesOptions& options) {
  if (options.follow)
    throw UsageError(fmt::format("--format {} cannot follow the log; set output.exports", options.format));
  if (options.into.empty() && isatty(STDOUT_FILENO) != 0)
    throw UsageError(
        fmt::format("--format {} is not text; send it to a file, or give --into FOLDER", options.format));
  io::LogTail tail(options.directory);
  const CandidateFilter filter = options.filter.or_verdicts("candidate");
  std::map<std::string, io::LoggedObservation> observations = observations_to_export(options);
  std::map<std::string, std::vector<Candidate>> tones;
  io::Repeats repeats(options.directory);
  tail.finish([&](const Candidate& candidate, std::string_view /*text*/) {
    if (candidate.kind->name != "drift" || !repeats.shows(candidate, filter, io::Repeats::Prefer::last))
      return;
    // A beam's source may pass a filter that its observation's does not.
    if (!observations.contains(candidate.observation)) {
      const auto own = io::find_observation(options.directory, candidate.observation);
      if (!own || !io::suits_seticore_format(*own, options.format)) return;
      observations.emplace(own->id, *own);
    }
    tones[candidate.observation].push_back(candidate);
  });
  if (observations.empty()) {
    throw UsageError(
        fmt::format("--format {} needs a drift search{}, and no such observation passes the filters",
                    options.format, options.format == "stamps" ? " of GUPPI RAW" : ""));
  }

  std::vector<io::SeticoreExport> exports;
  for (const auto& [id, observation] : observations) {
    const auto samples_of = [&, own = &observation](const Candidate& tone) {
      return options.format == "hits" ? io::open_samples(options.directory, *own, tone).source
                                      : io::open_input(options.directory, *own, tone).source;
    };
    exports.push_back({options.format, observation, std::move(tones[id]), samples_of});
    const std::filesystem::path path = exports.back().path_in(options.into);
    if (!options.into.empty() && !options.replace && !options.filter.takes_whole_observations() &&
        std::filesystem::exists(path))
      throw UsageError(
          path.string() +
          ": it exists, and these filters may leave tones out; choose another folder, or add --replace");
  }
  ThreadPool pool(thread_count(0));
  Index lacking = 0;
  for (const io::SeticoreExport& own : exports) {
    if (own.observation.status != "complete")
      spdlog::warn("observation {} is {}, so a signal may be missing from it", own.observation.id,
                   own.observation.status);
    lacking += options.into.empty() ? own.write_to(print, pool) : own.save(options.into, pool);
    if (!options.into.empty()) print(printable(own.path_in(options.into).string()) + '\n');
  }
  return lacking == 0 ? kDone : kFailed;
}

int list_hits(const config::Config& config, CandidatesOptions options) {
  if (options.follow) throw UsageError("--follow is for an output folder, and not for a .hits file");
  // A reader that closes the pipe must not end the process before the temporary folder is removed.
  sigset_t held;
  sigemptyset(&held);
  sigaddset(&held, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &held, nullptr);
  const io::HitsFolder hits(options.directory, options.format == "hits");
  options.directory = hits.directory();
  const int status = candidates(config, options);
  return hits.whole() ? status : kFailed;
}

int plot_hits(const config::Config& config, PlotOptions options) {
  const io::HitsFolder hits(options.directory, true);
  if (options.into.empty()) options.into = options.directory.parent_path() / "plots";
  options.directory = hits.directory();
  const int status = plot(config, options);
  return hits.whole() ? status : kFailed;
}

}  // namespace beamsift::app
