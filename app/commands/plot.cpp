// `beamsift plot`: draws chosen candidates, and an overview of each chosen observation.

#include <spdlog/spdlog.h>

#include <deque>
#include <set>

#include "app/commands/plot.hpp"
#include "app/commands/seticore_files.hpp"
#include "app/commands/terminal.hpp"
#include "io/logs/log_reader.hpp"
#include "io/logs/repeats.hpp"
#include "io/plots/plots.hpp"
#include "io/products/group_turns.hpp"
#include "io/results/listing.hpp"
#include "io/seticore/hits_folder.hpp"
#include "library/machine.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {
namespace {

// What is to be drawn: candidates by their priority, and overviews by their observation's id.
struct Choice {
  std::multimap<double, Candidate, std::greater<>> strongest;
  std::map<std::string, io::Overview> overviews;
};

// Chooses the observations that are `named` or, if nothing is named, the latest that pass the filter.
Choice choose_overviews(const PlotOptions& options, const std::set<std::string>& named) {
  std::deque<std::string> latest;
  io::for_each_observation(options.directory, [&](const io::LoggedObservation& observation) {
    const bool wanted = named.empty() ? observation.passes(options.filter) : named.contains(observation.id);
    if (wanted) latest.push_back(observation.id);
    if (named.empty() && std::ssize(latest) > options.top) latest.pop_front();
  });
  Choice choice;
  for (const std::string& id : latest) choice.overviews[id];
  return choice;
}

Choice choose(const PlotOptions& options) {
  io::LogTail tail(options.directory);
  std::set<std::string> named(options.ids.begin(), options.ids.end());
  Choice choice = choose_overviews(options, named);
  const CandidateFilter filter = options.filter.or_verdicts("candidate");
  io::Repeats repeats(options.directory);
  io::GroupTurns turns;
  Index passed = 0;
  const io::LogTail::Visit take = [&](const Candidate& candidate, std::string_view /*text*/) {
    const auto overview = choice.overviews.find(candidate.observation);
    if (overview != choice.overviews.end() && options.filter.passes(candidate))
      overview->second.add(candidate);
    if (options.ids.empty() ? !repeats.shows(candidate, filter) : named.erase(candidate.id) == 0) return;
    choice.strongest.emplace(turns.priority(candidate), candidate);
    if (++passed > options.top && options.ids.empty())
      choice.strongest.erase(std::prev(choice.strongest.end()));
  };
  io::LateFields late(options.directory);
  tail.finish(
      [&](const Candidate& candidate, std::string_view text) { late.pass_on(candidate, text, take); });
  for (const std::string& id : named) {
    if (!choice.overviews.contains(id))
      throw UsageError(
          fmt::format("{}: no candidate or observation has the id '{}'", options.directory.string(), id));
  }
  if (passed > std::ssize(choice.strongest))
    spdlog::info("plotting the strongest {} of {} candidates; --top sets how many", choice.strongest.size(),
                 passed);
  return choice;
}

}  // namespace

void save_plot(const PlotOptions& options, const std::string& name, std::string_view png) {
  const std::filesystem::path path =
      (options.into.empty() ? options.directory / "plots" : options.into) / (file_name_for(name) + ".png");
  io::write_file(path, png);
  print(printable(path.string()) + '\n');
}

int plot(const config::Config& config, const PlotOptions& options) {
  if (io::names_hits(options.directory)) return plot_hits(config, options);
  const Choice choice = choose(options);

  std::atomic<int> status = kDone;
  constexpr int kMostThreads = 8;  // each may hold 256 MiB
  ThreadPool(std::min(thread_count(config.threads), kMostThreads))
      .for_each(std::ssize(choice.strongest), 1, [&](Index i) {
        const Candidate& candidate = std::next(choice.strongest.begin(), i)->second;
        try {
          const auto observation = io::find_observation(options.directory, candidate.observation);
          if (!observation) throw InputError("its observation is not in the logs");
          save_plot(options, candidate.id,
                    io::plot_candidate(options.directory, *observation, candidate, options.view));
        } catch (const InputError& error) {
          spdlog::error("{}: {}", candidate.id, error.what());
          status = kFailed;
        }
      });
  for (const auto& [id, overview] : choice.overviews)
    save_plot(options, id, overview.plot(options.directory, io::find_record(options.directory, id).value()));
  return status;
}

}  // namespace beamsift::app
