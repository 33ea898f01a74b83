#include "app/output/attempt.hpp"

#include <spdlog/spdlog.h>

#include "io/logs/injection_records.hpp"
#include "io/sources/beam_gathering.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {
namespace {

std::string summarise(const std::string& name, const io::Observation& observation,
                      const std::vector<BeamGap>& gaps) {
  const auto& [beam, gap] = gaps.front();
  const auto& [spectra, channels] = gap.region;
  return fmt::format("{}: {}: {}, spectra {} to {}, channels {} to {} were not searched{}", name, gap.reason,
                     beam == kAllBeams ? "all beams" : fmt::format("beam {}", observation.places.at(beam)),
                     spectra.begin, spectra.end - 1, channels.begin, channels.end - 1,
                     gaps.size() > 1 ? fmt::format(", nor {} more range(s)", gaps.size() - 1) : "");
}

// It has no line, so nothing else says where the search was blind.
void note_if_plainly_missed(const std::string& name, const io::Observation& observation,
                            const Settlement& settled) {
  const Injection& injection = settled.injection;
  const bool pulse = injection.kind == SignalKind::pulse;
  const double threshold = pulse ? observation.settings.pulse.snr : observation.settings.drift.snr;
  if (settled.fate != Fate::missed || settled.snr < 2 * threshold) return;
  spdlog::warn("{}: missed an injection of S/N {:.1f} in beam {} at {:.4f} s: {}", name, settled.snr,
               observation.places.at(injection.beam), injection.time_s,
               pulse
                   ? fmt::format("DM {:.2f}, {:.3g} s wide", injection.dm, injection.width_s)
                   : fmt::format("{:.7f} MHz, {:+.4f} Hz/s", injection.frequency_mhz, injection.drift_hz_s));
}

}  // namespace

void Attempt::identify(io::Observation observation) {
  // From here on, it gets a record even if the process is killed.
  if (!observation_ || observation_->id != observation.id) {
    if (observation_) output_.drop_running(observation_->id);
    output_.note_running(io::observation_record(observation, {}));
  }
  observation_ = std::move(observation);
}

void Attempt::note_if_alone() const {
  if (const Header& header = *observation_->first_header(); declares_beams(header))
    spdlog::warn("{}: beam {} came without the rest of its {}, and is searched alone", name_,
                 *header.beam_number, header.beam_count);
}

io::OutputFolder::Entry& Attempt::entry() {
  const Activity::Wait for_twin(*job_.activity);
  return entry_ ? *entry_ : entry_.emplace(output_, observation_->id);
}

void Attempt::write(io::OutputFolder::Entry& log, const std::vector<Candidate>& candidates) {
  std::vector<io::Json> records;
  records.reserve(candidates.size());
  for (const Candidate& candidate : candidates)
    records.push_back(io::candidate_record(*observation_, candidate));
  if (injector_) {
    for (auto record = records.begin();
         const std::optional<Injection>& cause : injector_->claim(candidates)) {
      if (cause) io::label_as_injection(*record, *observation_, *cause);
      ++record;
    }
  }
  products_->add(log.add_candidates(records));
  if (job_.show) std::ranges::for_each(records, job_.show);
  // These lines count as waiting until this returns.
  if (injector_) injector_->settle_due([&] { return job_.activity->lines > std::ssize(candidates); });
}

RunHooks Attempt::hooks() {
  const auto progress = [this](const BlockReport& block) {
    if (injector_) {
      injector_->advance(block.data_s);
      injector_->settle_due([&] { return job_.activity->lines > 0; });
    }
    products_->advance(block.data_s, job_.activity->lines == 0);
    if (job_.progress) job_.progress(block);
  };
  return {[this, &log = entry()](const std::vector<Candidate>& candidates) { write(log, candidates); },
          progress, job_.stop, job_.activity};
}

Products::Entry& Attempt::start_products(Products& products, const Plan& plan) {
  return products_.emplace(products, io::observation_record(*observation_, {.plan = &plan}));
}

Injector* Attempt::start_injecting(const Plan& plan) {
  const std::optional<InjectionSettings>& settings = job_.settings.injection;
  if (!settings) return nullptr;
  const auto settled = [this](const Settlement& settlement) {
    note_if_plainly_missed(name_, *observation_, settlement);
    if (job_.settled) job_.settled(settlement);
  };
  Injector& injector = injector_.emplace(plan, *settings, observation_->id, settled);
  if (injector.per_hour() < settings->per_hour) {
    spdlog::warn("{}: it gets {:.4g} injections an hour, since {:g} would cover too much of its data", name_,
                 injector.per_hour(), settings->per_hour);
  }
  return &injector;
}

io::Json Attempt::end_injecting(Injector& injector) const {
  injector.settle_all(ending_.outcome == nullptr || ending_.outcome->stopped);
  const Completeness completeness = injector.completeness();
  const Tally& total = completeness.total;
  spdlog::info("{}: {} of {} injection(s) recovered; {} more not searched", name_,
               total.count(Fate::recovered), total.searched(), total.count(Fate::not_searched));
  return io::injection_record(completeness, injector.per_hour(), *job_.settings.injection);
}

io::Status Attempt::conclude(const Plan& plan, const Outcome& outcome) {
  const io::Observation& observation = *observation_;
  const SampleCounts& samples = outcome.samples;
  ending_.interrupted |= outcome.stopped;
  const bool blind = samples.valid == 0 && !ending_.interrupted;
  // Other shards may have the samples that this part of the band lacks.
  const bool failed = blind && observation.settings.drift.shard.whole();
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
  spdlog::info("{}: {} line(s) in {:.2f} s, from {:.4g}% of its samples; observation {}", name_,
               outcome.candidates, watch_.seconds(), 100 * samples.valid_fraction(), observation.id);
  ending_.plan = &plan;
  ending_.outcome = &outcome;
  return finish(failed ? io::Status::failed : errors_.empty() ? io::Status::complete : io::Status::partial);
}

io::Status Attempt::fail() { return finish(io::Status::failed); }

io::Status Attempt::finish(io::Status status) {
  for (const std::string& error : errors_) spdlog::error("{}", error);
  ending_.status = status;
  ending_.error = fmt::format("{}", fmt::join(errors_, "; "));
  ending_.elapsed_s = watch_.seconds();
  io::Json record = io::observation_record(*observation_, ending_);
  record["injection"] = injector_ ? end_injecting(*injector_) : io::Json();
  ending_.plan = nullptr;
  ending_.outcome = nullptr;
  if (products_) products_->finish(status);
  if (job_.ended) job_.ended(status);
  entry().end(record);
  return status;
}

io::Status Attempt::guard(const std::function<io::Status()>& search) {
  const auto fail_with = [&](const std::string& cause, bool interrupted) {
    add_error(fmt::format("{}: {}", name_, cause));
    ending_.interrupted |= interrupted;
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

}  // namespace beamsift::app
