#include "app/searcher.hpp"

#include <spdlog/spdlog.h>

#include "app/describe.hpp"
#include "app/terminal.hpp"
#include "pipeline/data/errors.hpp"
#include "pipeline/graph/search_graph.hpp"

namespace beamsift::app {
namespace {

void announce(const std::string& name, const Plan& plan, const MemoryPlan& memory, bool data_decide) {
  if (data_decide) {
    spdlog::info("{}: its channels are {}", name,
                 std::holds_alternative<DriftPlan>(plan) ? "narrower than 100 Hz, so it gets the drift search"
                                                         : "100 Hz or wider, so it gets the pulse search");
  }
  for (const std::string& line : describe(plan, memory)) spdlog::info("{}: {}", name, line);
  for (const std::string& line : cautions(plan)) spdlog::warn("{}: {}", name, line);
}

std::string summarise(const std::string& name, const std::vector<BeamGap>& gaps) {
  const auto& [beam, gap] = gaps.front();
  const auto& [spectra, channels] = gap.region;
  return fmt::format("{}: {}: beam {}, spectra {} to {}, channels {} to {} were not searched{}", name,
                     gap.reason, beam, spectra.begin, spectra.end - 1, channels.begin, channels.end - 1,
                     gaps.size() > 1 ? fmt::format(", nor {} more range(s)", gaps.size() - 1) : "");
}

}  // namespace

io::Status Searcher::search(const Paths& files, Grouping grouping) {
  watch_.lap();
  const Inputs inputs(files, config_.search.samples, grouping);
  const io::Observation observation(files, inputs.headers(), config_.search);
  const std::optional<io::Status> before = output_.ending_of(observation.id);
  if (before && (before == io::Status::complete || !options_.retry)) {
    spdlog::info("{}: already in the log, as observation {}", inputs.name(), observation.id);
    if (options_.show) output_.for_each_candidate(observation.id, options_.show);
    return *before;
  }
  if (inputs.empty()) return finish(observation, {.status = io::Status::failed}, inputs.errors());

  std::vector<std::string> errors = inputs.errors();
  const auto fail = [&](const std::string& cause, bool interrupted) {
    errors.push_back(fmt::format("{}: {}", inputs.name(), cause));
    return finish(observation, {.status = io::Status::failed, .interrupted = interrupted}, errors);
  };
  try {
    return run(inputs, observation);
  } catch (const MemoryError& error) {
    return fail(error.what(), true);
  } catch (const InputError& error) {
    return fail(error.what(), false);
  } catch (const std::bad_alloc&) {
    return fail("the machine ran out of memory", true);
  } catch (const DeviceError& error) {
    fail(error.what(), true);
    throw DeviceError("stopping, because the GPU has failed");
  }
}

io::Status Searcher::run(const Inputs& inputs, const io::Observation& observation) {
  const std::string name = inputs.name();
  const Plan plan = inputs.plan(config_.search);
  const MemoryPlan memory = plan_memory(plan, machine_.backend->limits(), config_.buffer);
  announce(name, plan, memory, config_.search.data_decide());

  output_.begin(observation.id);
  const auto write = [&](const std::vector<Candidate>& candidates) {
    std::vector<io::Json> records;
    records.reserve(candidates.size());
    for (const Candidate& candidate : candidates)
      records.push_back(io::candidate_record(observation, candidate));
    output_.add_candidates(records);
    if (options_.show) std::ranges::for_each(records, options_.show);
  };
  const std::vector<Source*> sources = inputs.sources();
  const ProgressBar bar(observation.inputs.front().filename().string());
  bar.show(0);
  const auto progress = [&](double share) {
    bar.show(share);
    if (options_.progressed) options_.progressed();
  };
  const Outcome outcome = SearchGraph(plan, memory, *machine_.backend, machine_.pool)
                              .run(sources, {write, progress, options_.stop});

  io::Ending ending{.interrupted = outcome.stopped, .plan = &plan, .outcome = &outcome};
  std::vector<std::string> errors = inputs.errors();
  if (outcome.valid_fraction == 0 && !outcome.stopped) {
    ending.status = io::Status::failed;
    errors.push_back(name +
                     ": no sample could be searched; all are masked, unreadable, constant or not numbers");
  } else if (!outcome.gaps.empty() || !errors.empty()) {
    ending.status = io::Status::partial;
    if (errors.empty()) errors.push_back(summarise(name, outcome.gaps.joined()));
  }
  if (!outcome.holes.empty() && ending.status != io::Status::failed)
    spdlog::warn("{}", summarise(name, outcome.holes.joined()));
  if (constexpr double kNotable = 0.25; outcome.flagged_fraction > kNotable)
    spdlog::warn("{}: {:.0f}% of its samples were taken out as interference", name,
                 100 * outcome.flagged_fraction);
  if (outcome.dropped > 0) {
    spdlog::warn("{}: {} of the weakest peaks were dropped unmeasured; raise the S/N threshold or max_seeds",
                 name, outcome.dropped);
  }
  spdlog::info("{}: {} line(s) in {:.2f} s, from {:.4g}% of its samples; observation {}", name,
               outcome.candidates, watch_.seconds(), 100 * outcome.valid_fraction, observation.id);
  return finish(observation, ending, errors);
}

io::Status Searcher::finish(const io::Observation& observation, io::Ending ending,
                            const std::vector<std::string>& errors) {
  for (const std::string& error : errors) spdlog::error("{}", error);
  ending.error = fmt::format("{}", fmt::join(errors, "; "));
  ending.backend = machine_.backend->name();
  ending.elapsed_s = watch_.seconds();
  output_.end(io::observation_record(observation, ending));
  return ending.status;
}

}  // namespace beamsift::app
