// The Searcher's way for an observation whose files are all there.

#include <spdlog/spdlog.h>

#include "app/output/searcher.hpp"
#include "io/logs/logged_observation.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/injection/taps.hpp"
#include "pipeline/pulse/verdicts/sideband.hpp"

namespace beamsift::app {

std::optional<std::vector<Candidate>> Searcher::rehearse(const Job& job, const Inputs& inputs,
                                                         const io::Observation& observation) try {
  spdlog::info("{}: the log has an observation with its header; searching it to see whether that is the same",
               inputs.name());
  std::vector<Candidate> found;
  const auto keep = [&](const std::vector<Candidate>& more) {
    found.insert(found.end(), more.begin(), more.end());
  };
  const std::unique_ptr<Prepared> prepared =
      prepare(job, inputs.name(), make_plan(inputs.joint_header(), observation.field(), job.settings), {});
  if (prepared->search.run(inputs.sources(), {keep, job.progress, job.stop, job.activity}).stopped)
    throw StoppedEarly();
  return found;
} catch (const InputError&) {
  return std::nullopt;
}

std::optional<Searcher::Searched> Searcher::recognise(const Job& job, const Inputs& inputs,
                                                      io::Observation& observation) {
  const auto settled = [&](const std::string& id, Shard shard) -> std::optional<Searched> {
    const std::optional<io::Status> status = output_.ending_of(id, shard);
    if (!status || (status != io::Status::complete && job.retry)) return std::nullopt;
    return Searched{id, *status};
  };
  const Shard shard = job.settings.drift.shard;
  const std::optional<std::string> unmoved = recogniser_.id_by_status(inputs, observation);
  if (unmoved && settled(observation.id = *unmoved, shard)) return settled(*unmoved, shard);

  recogniser_.read_content(inputs, observation, job);
  observation.id = unmoved ? *unmoved : recogniser_.id_by_content(inputs, observation);
  const bool is_new = observation.id == observation.content_id() && !output_.ending_of(observation.id, shard);
  std::optional<Searched> known = settled(observation.id, shard);
  if (is_new && job.join && observation.headers.size() == 1 && !inputs.empty()) {
    const std::optional<io::Json> longer = recogniser_.record_with(observation, 0, false);
    const auto has = [&](const std::string& content) {
      return std::ranges::count(longer->at("content"), io::Json(content)) > 0;
    };
    if (longer && std::ranges::all_of(observation.content, has))
      known = settled(longer->at("observation"), {});
  }
  if (is_new && !known && shard.whole() && !inputs.empty() && !recogniser_.lookalikes(observation).empty()) {
    const std::optional<std::vector<Candidate>> found = rehearse(job, inputs, observation);
    observation.id =
        (found ? recogniser_.id_by_candidates(observation, *found) : std::nullopt).value_or(observation.id);
    known = settled(observation.id, shard);
  }
  if (const std::optional<io::Json> record =
          known ? io::find_record(output_.directory(), known->id) : std::nullopt)
    recogniser_.note_places(observation, *record);
  return known;
}

Searcher::Searched Searcher::search(const Job& job, const Inputs& inputs) {
  io::Observation observation = inputs.observation(job.settings);
  if (const std::optional<Searched> known = recognise(job, inputs, observation)) {
    spdlog::info("{}: already in the log, as observation {}", inputs.name(), known->id);
    if (job.retry && job.show) output_.for_each_candidate(known->id, job.show);
    if (job.retry && known->id == observation.id) products_.make_up(known->id, inputs.shared_sources());
    if (!job.retry) recogniser_.note_done(observation, known->id);
    return *known;
  }

  Attempt attempt(job, inputs.name(), output_, machine_.backend->name());
  attempt.identify(observation);
  for (const std::string& error : inputs.errors()) attempt.add_error(error);
  if (inputs.lacked_resources()) attempt.interrupt();
  const io::Status status =
      inputs.empty() ? attempt.fail() : attempt.guard([&] { return run(job, attempt, inputs); });
  if (!job.retry && !attempt.interrupted()) recogniser_.note_done(observation, observation.id);
  return {observation.id, status};
}

io::Status Searcher::run(const Job& job, Attempt& attempt, const Inputs& inputs) {
  const io::Observation& observation = attempt.observation();
  for (std::size_t i = 0; i < observation.content.size(); ++i) {
    if (const std::string fault = io::second_header_fault(observation.content[i]); !fault.empty())
      throw InputError(observation.content.size() > 1 ? observation.inputs[i] + ": " + fault : fault);
  }
  const Header header = inputs.joint_header();
  const std::vector<Source*> sources = inputs.sources();
  if (inputs.grouping() == Grouping::declared_beams && sources.size() == 1) attempt.note_if_alone();
  SidebandCheck sideband;
  RunHooks hooks = attempt.hooks();
  hooks.write = [&, write = hooks.write](std::vector<Candidate> candidates) {
    sideband.note(header, candidates);
    write(std::move(candidates));
  };
  const std::unique_ptr<Prepared> prepared =
      prepare(job, inputs.name(), make_plan(header, attempt.observation().field(), job.settings), {});
  attempt.start_products(products_, prepared->plan).cut_from(inputs.shared_sources());
  std::optional<TappedSources> tapped;
  if (Injector* injector = attempt.start_injecting(prepared->plan)) tapped.emplace(sources, *injector);
  const Outcome outcome = prepared->search.run(tapped ? tapped->sources() : sources, hooks);

  for (std::string& error : recogniser_.overwritten(inputs, attempt.observation(), job)) {
    attempt.add_error(std::move(error));
    attempt.interrupt();
  }
  if (const std::vector<double> times_s =
          sideband.upward_sweeps(sources, outcome.samples.flagged_fraction() > 0, machine_.pool);
      !times_s.empty()) {
    spdlog::warn(
        "{}: bright pulses sweep upwards in frequency, at {:.4g} s; if the sign of its foff is wrong, search "
        "it "
        "with --sideband {}",
        inputs.name(), fmt::join(times_s, ", "), header.descending() ? "upper" : "lower");
  }
  return attempt.conclude(prepared->plan, outcome);
}

}  // namespace beamsift::app
