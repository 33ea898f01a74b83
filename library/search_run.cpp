#include "library/search_run.hpp"

#include <spdlog/spdlog.h>

#include "io/logs/records.hpp"
#include "io/sources/beam_gathering.hpp"
#include "library/machine.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift {
namespace {

std::string summarise(const std::string& name, const io::Observation& observation,
                      const std::vector<BeamGap>& gaps) {
  const auto& [beam, gap] = gaps.front();
  const auto& [spectra, channels] = gap.region;
  return fmt::format(
      "{}: {}: {}, spectra {} to {}, channels {} to {} were not searched{}", name, gap.reason,
      beam == kAllBeams ? "all beams" : fmt::format("beam {}", observation.beam_numbers.at(beam)),
      spectra.begin, spectra.end - 1, channels.begin, channels.end - 1,
      gaps.size() > 1 ? fmt::format(", nor {} more range(s)", gaps.size() - 1) : "");
}

}  // namespace

SearchRun::SearchRun(std::string name, const OnCandidate& on_candidate, const SearchContext& context)
    : name_(std::move(name)),
      on_candidate_(on_candidate),
      context_(context),
      result_{.backend = context.machine->backend->name()} {}

void SearchRun::identify(io::Observation observation) {
  if (!observation_ || observation_->id != observation.id)
    context_.identified(io::observation_record(observation, {}));
  observation_ = std::move(observation);
}

void SearchRun::note_if_alone() const {
  if (const Header& header = *observation_->first_header(); declares_beams(header))
    spdlog::warn("{}: beam {} came without the rest of its {}, and is searched alone", name_,
                 *header.beam_number, header.beam_count);
}

Recording* SearchRun::start(std::shared_ptr<const Search> search) {
  search_ = std::move(search);
  Recording* recording =
      context_.planned(io::observation_record(*observation_, {.search = search_.get()}), search_->lookback());
  const std::optional<InjectionSettings>& settings = observation_->settings.injection;
  const std::optional<SignalModel> model = settings ? search_->signal_model(*settings) : std::nullopt;
  if (!model) return recording;
  injector_.emplace(*search_, *model, *settings, observation_->id, [this](const Settlement& settled) {
    // At twice the threshold, noise cannot explain a miss. It has no candidate, so only this says where the
    // search was blind.
    if (const Injection& injection = settled.injection;
        settled.fate == Fate::missed && settled.snr >= 2 * search_->snr) {
      spdlog::warn("{}: missed an injection of S/N {:.1f} in beam {} at {:.4f} s: {}", name_, settled.snr,
                   observation_->beam_numbers.at(injection.beam), injection.time_s, injection.text);
    }
    context_.settled(settled);
  });
  if (injector_->per_hour() < settings->per_hour) {
    spdlog::warn("{}: it gets {:.4g} injections an hour, since {:g} would cover too much of its data", name_,
                 injector_->per_hour(), settings->per_hour);
  }
  return recording;
}

void SearchRun::give_out(std::vector<Candidate> candidates) {
  if (injector_) injector_->claim(candidates);
  for (Candidate& candidate : candidates) io::label(candidate, *observation_);
  on_candidate_(candidates);
  // The graph counts these candidates as waiting until this returns.
  if (injector_)
    injector_->settle_due([&] { return context_.activity->candidates > std::ssize(candidates); });
}

RunHooks SearchRun::hooks(Reviewer* reviewer) {
  const auto write = [this, reviewer](std::vector<Candidate> candidates) {
    if (reviewer != nullptr) reviewer->note(candidates);
    give_out(std::move(candidates));
  };
  const auto progress = [this](const BlockReport& block) {
    if (injector_) {
      injector_->advance(block.data_s);
      injector_->settle_due([&] { return context_.activity->candidates > 0; });
    }
    context_.progress(block);
  };
  return {write, progress, context_.stop, context_.activity};
}

io::Json SearchRun::end_injecting(Injector& injector) const {
  injector.settle_all(result_.outcome == nullptr || result_.outcome->stopped);
  const Completeness completeness = injector.completeness();
  const Tally& total = completeness.total;
  spdlog::info("{}: {} of {} injection(s) recovered; {} more not searched", name_,
               total.count(Fate::recovered), total.searched(), total.count(Fate::not_searched));
  return io::injection_record(completeness, injector.per_hour(), observation_->settings);
}

io::Json SearchRun::conclude(const Outcome& outcome) {
  const io::Observation& observation = *observation_;
  const SampleCounts& samples = outcome.samples;
  result_.interrupted |= outcome.stopped;
  const bool blind = samples.valid == 0 && !result_.interrupted;
  // Other shards may have the samples that this part of the band lacks.
  const bool failed = blind && observation.settings.shard.whole();
  if (failed)
    add_error(name_ + ": no sample could be searched; all are masked, unreadable, constant or not numbers");
  if (blind && !failed)
    spdlog::warn("{}: no sample of this shard's part of the band could be searched", name_);
  if (const std::vector<Index> absent = observation.absent_beams(); !absent.empty()) {
    add_error(fmt::format("{}: {} of its {} beams did not arrive in time, beam {} among them", name_,
                          absent.size(), observation.first_header()->beam_count, absent.front()));
  }
  if (!outcome.gaps.empty() && errors_.empty())
    add_error(summarise(name_, observation, outcome.gaps.joined()));

  if (!outcome.holes.empty() && !failed)
    spdlog::warn("{}", summarise(name_, observation, outcome.holes.joined()));
  if (constexpr double kNotable = 0.25; samples.flagged_fraction() > kNotable)
    spdlog::warn("{}: {:.0f}% of its samples were taken out as interference", name_,
                 100 * samples.flagged_fraction());
  for (const auto& [beams, fault] : {std::pair(&outcome.cancelling.dead, "have no data at times"),
                                     std::pair(&outcome.cancelling.identical, "are copies of others")}) {
    if (beams->empty()) continue;
    spdlog::warn("{}: beam(s) {} {}, which would make the canceller's systems singular; it did without them",
                 name_, fmt::join(observation.numbers_of(*beams), " "), fault);
  }
  if (outcome.dropped > 0) {
    spdlog::warn("{}: {} of the weakest peaks were dropped unmeasured; raise the S/N threshold or max_seeds",
                 name_, outcome.dropped);
  }
  if (!context_.quiet)
    spdlog::info("{}: {} candidate(s) in {:.2f} s, from {:.4g}% of its samples; observation {}", name_,
                 outcome.candidates, watch_.seconds(), 100 * samples.valid_fraction(), observation.id);
  result_.search = search_.get();
  result_.outcome = &outcome;
  return finish(failed ? io::Status::failed : errors_.empty() ? io::Status::complete : io::Status::partial);
}

io::Json SearchRun::fail() { return finish(io::Status::failed); }

io::Json SearchRun::finish(io::Status status) {
  for (const std::string& error : errors_)
    spdlog::log(context_.quiet ? spdlog::level::debug : spdlog::level::err, "{}", error);
  result_.status = status;
  result_.error = fmt::format("{}", fmt::join(errors_, "; "));
  result_.elapsed_s = watch_.seconds();
  io::Json record = io::observation_record(*observation_, result_);
  record["injection"] = injector_ ? end_injecting(*injector_) : io::Json();
  result_.search = nullptr;
  result_.outcome = nullptr;
  context_.ended(record);
  return record;
}

io::Json SearchRun::guard(const std::function<io::Json()>& search) {
  const auto fail_with = [&](const std::string& cause, bool interrupted) {
    add_error(fmt::format("{}: {}", name_, cause));
    result_.interrupted |= interrupted;
    return fail();
  };
  try {
    return search();
  } catch (const MemoryError& error) {
    return fail_with(error.what(), true);
  } catch (const InputError& error) {
    return fail_with(error.what(), false);
  } catch (const std::bad_alloc&) {
    return fail_with("the machine ran out of memory", true);
  } catch (const DeviceError& error) {
    fail_with(error.what(), true);
    throw DeviceError("stopping, because the GPU has failed");
  }
}

}  // namespace beamsift
