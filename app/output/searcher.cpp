#include "app/output/searcher.hpp"

#include <spdlog/spdlog.h>

#include "io/net/feed.hpp"
#include "io/results/series.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift::app {

// Writes one search's candidates and record to the folder, and hands them to the products.
class Searcher::Logger {
 public:
  // `feed` is null for files, whose beams are `files`.
  Logger(Searcher& searcher, const Job& job, const io::Feed* feed, const Products::Beams& files = {})
      : context{job}, output_(searcher.output_), job_(job) {
    context.machine = &searcher.machine;
    // From here on, the observation gets a record even if the process is killed.
    context.identified = [this, feed](const io::Json& record) {
      if (!id_.empty()) output_.drop_running(id_);
      id_ = record.at("observation");
      output_.note_running(record);
      // Files keep their id, so they can wait for a twin before they take any memory.
      if (feed == nullptr) log();
    };
    context.planned = [this, &searcher, feed, files](const io::Json& record, Index lookback) -> Recording* {
      log();
      output_.note_running(record);
      products_.emplace(searcher.products, record);
      if (feed != nullptr) return products_->record(*feed, lookback);
      products_->cut_from(files);
      return nullptr;
    };
    context.progress = [this](const BlockReport& block) {
      products_->advance(block.data_s, [&] { return job_.activity->candidates == 0; });
      job_.progress(block);
    };
    context.ended = [this](const io::Json& record) {
      if (products_) products_->finish(io::status_of(record));
      job_.ended(io::status_of(record));
      log().end(record);
    };
  }

  io::Json search(Sources sources) {
    return beamsift::search(sources, job_.settings, std::bind_front(&Logger::write, this), context);
  }

  SearchContext context;

 private:
  // The first call waits while another search has the same observation.
  io::OutputFolder::Entry& log() {
    const Activity::Wait for_twin(*job_.activity);
    return log_ ? *log_ : log_.emplace(output_, id_);
  }

  void write(std::span<const Candidate> candidates) {
    // A crowded scan gives thousands at once, and a GPU finds them faster than one thread makes their
    // records.
    std::vector<io::LoggedCandidate> logged(candidates.size());
    context.machine->pool.for_each(std::ssize(candidates), 128, [&](Index i) {
      logged[i] = io::LoggedCandidate::of(candidates[i], io::candidate_record(candidates[i]));
    });
    const std::set<std::string> news = products_->add(log_->add_candidates(std::move(logged)));
    // At a busy site every block ends with candidates waiting, so old samples must be let go here too. The
    // graph counts these candidates as waiting until this returns.
    products_->advance(0, [&] { return job_.activity->candidates == std::ssize(candidates); });
    for (const Candidate& candidate : candidates) job_.show(candidate, news.contains(candidate.id));
  }

  io::OutputFolder& output_;
  const Job& job_;
  std::string id_;
  std::optional<io::OutputFolder::Entry> log_;
  std::optional<Products::Entry> products_;
};

std::optional<std::vector<Candidate>> Searcher::search_unlogged(const Job& job, const Inputs& inputs,
                                                                io::Observation observation) {
  spdlog::info("{}: the log has an observation with its header; searching it to see whether that is the same",
               inputs.name());
  observation.settings.injection.reset();
  std::vector<Candidate> found;
  const auto keep = [&](std::span<const Candidate> more) { std::ranges::copy(more, back_inserter(found)); };
  const io::Json record = beamsift::search(&inputs, observation.settings, keep,
                                           {job, &machine, nullptr, [&] { return observation; }, true});
  if (job.stop.stop_requested()) throw StoppedEarly();
  return record.at("plan").is_null() ? std::nullopt : std::optional(found);
}

std::optional<Searcher::Searched> Searcher::recognise(const Job& job, const Inputs& inputs,
                                                      io::Observation& observation) {
  const auto settled = [&](const std::string& id, Shard shard) -> std::optional<Searched> {
    const std::optional<io::Status> status = output_.final_status_of(id, shard);
    if (!status || (status != io::Status::complete && job.retry)) return std::nullopt;
    return Searched{id, *status};
  };
  const Shard shard = job.settings.shard;
  const std::optional<std::string> unmoved = recogniser.id_by_status(inputs, observation);
  if (unmoved && settled(observation.id = *unmoved, shard)) return settled(*unmoved, shard);

  recogniser.read_content(inputs, observation, job);
  observation.id = unmoved ? *unmoved : recogniser.id_by_content(inputs, observation);
  const bool is_new =
      observation.id == observation.content_id() && !output_.final_status_of(observation.id, shard);
  std::optional<Searched> known = settled(observation.id, shard);
  if (is_new && job.join && observation.headers.size() == 1 && !inputs.empty()) {
    const std::optional<io::Json> longer = recogniser.record_with(observation, 0, false);
    const auto has = [&](const std::string& content) {
      return std::ranges::count(longer->at("content"), io::Json(content)) > 0;
    };
    if (longer && std::ranges::all_of(observation.content, has))
      known = settled(longer->at("observation"), {});
  }
  if (is_new && !known && shard.whole() && !inputs.empty() && !recogniser.lookalikes(observation).empty()) {
    const std::optional<std::vector<Candidate>> found = search_unlogged(job, inputs, observation);
    observation.id =
        (found ? recogniser.id_by_candidates(observation, *found) : std::nullopt).value_or(observation.id);
    known = settled(observation.id, shard);
  }
  if (const std::optional<io::Json> record =
          known ? io::find_record(output_.directory(), known->id) : std::nullopt)
    recogniser.note_places(observation, *record);
  return known;
}

void Searcher::export_series(const Job& job, const Inputs& inputs, const std::string& id) try {
  const std::optional<io::LoggedObservation> logged =
      exports_series_ ? io::find_observation(output_.directory(), id) : std::nullopt;
  if (!logged || io::products_of(*logged->kind).export_format != "cand") return;
  io::SeriesExport series(*logged);
  output_.for_each_candidate(id, [&](const Candidate& pulse) {
    if (pulse.is_candidate()) series.add(pulse);
  });
  // A search of one DM is of a known source, whose pulses may be too weak to be found one by one.
  if (const auto& pulses = job.settings.of<PulseSettings>(); pulses.dm_min == pulses.dm_max) {
    for (Index index = 0; index < std::ssize(logged->beams); ++index) series.add(index, pulses.dm_max);
  }
  const auto open = [&](Index beam_index) {
    if (!inputs.shared_sources().at(beam_index)) throw InputError("the beam could not be opened");
    return inputs.shared_sources()[beam_index];
  };
  const auto step = [&] {
    if (job.stop.stop_requested()) throw StoppedEarly();
  };
  if (series.write(output_.directory() / "exports", open, step).empty())
    spdlog::info("{}: it has no pulse, and so no time series; `candidates --format tim --at-dm` writes one",
                 inputs.name());
} catch (const std::runtime_error& error) {
  spdlog::error("{}: no time series: {}", inputs.name(), error.what());
  series_failed_ = true;
}

Searcher::Searched Searcher::search(const Job& job, const Inputs& inputs) {
  io::Observation observation = inputs.observation(job.settings);
  if (const std::optional<Searched> known = recognise(job, inputs, observation)) {
    spdlog::info("{}: already in the log, as observation {}", inputs.name(), known->id);
    if (job.retry)
      output_.for_each_candidate(known->id, [&](const Candidate& candidate) { job.show(candidate, false); });
    if (job.retry && known->id == observation.id) products.make_up(known->id, inputs.shared_sources());
    if (job.retry && known->id == observation.id) export_series(job, inputs, known->id);
    if (!job.retry) recogniser.note_done(observation, known->id);
    return *known;
  }
  Logger logger(*this, job, nullptr, inputs.shared_sources());
  logger.context.identity = [&] { return observation; };
  const io::Json record = logger.search(&inputs);
  if (!job.retry && !record.at("interrupted")) recogniser.note_done(observation, observation.id);
  export_series(job, inputs, observation.id);
  return {observation.id, io::status_of(record)};
}

io::Json Searcher::search(const Job& job, io::Feed& feed, Standby* standby,
                          std::function<io::Observation()> identity) {
  Logger logger(*this, job, &feed);
  logger.context.standby = standby;
  logger.context.identity = std::move(identity);
  return logger.search(&feed);
}

void Searcher::refuse(const Job& job, const std::string& input, const std::string& error) {
  record_refusal(input, error, job.settings, Logger(*this, job, nullptr).context);
}

}  // namespace beamsift::app
