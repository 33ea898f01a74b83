#include "app/output/searcher.hpp"

#include <spdlog/spdlog.h>

#include "io/sources/overruling.hpp"
#include "library/describe.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/masks.hpp"
#include "pipeline/injection/taps.hpp"

namespace beamsift::app {
namespace {

void announce(const std::string& name, const Plan& plan, const MemoryPlan& memory,
              const SearchSettings& settings) {
  const Header& header = std::visit([](const auto& either) -> const Header& { return either.header; }, plan);
  if (const char* reason = reason_for_drift_search(header); settings.data_decide()) {
    spdlog::info("{}: {}, so it gets the {} search", name,
                 reason != nullptr ? reason : "its channels are 100 Hz or wider",
                 reason != nullptr ? "drift" : "pulse");
  }
  for (const auto& [key, stated] : header.overruled)
    spdlog::info("{}: the settings overrule its {}{}", name, key,
                 stated ? fmt::format(" of {}", *stated) : "");
  for (const std::string& line : describe(plan, memory)) spdlog::info("{}: {}", name, line);
  for (const auto& lines : {cautions_about(header), cautions_about(settings.masks, header), cautions(plan)}) {
    for (const std::string& line : lines) spdlog::warn("{}: {}", name, line);
  }
}

// For a stream that its samples do not identify.
std::string moment_text() {
  return std::to_string(std::chrono::system_clock::now().time_since_epoch().count());
}

// How far a line's cut-out can start behind what has been sifted. A pulse may wait for another's whole sweep.
Index lookback(const Plan& plan) {
  if (const auto* drift = std::get_if<DriftPlan>(&plan)) return drift->tree.spectra;
  const auto& pulse = std::get<PulsePlan>(plan);
  return std::llround(2 * pulse.max_fit_sweep + kMarginWidths * pulse.max_width / 2) + Index{4} * pulse.span;
}

void take_ending(Attempt& attempt, const io::Feed::Ending& ending) {
  for (const std::string& error : ending.errors) attempt.add_error(attempt.name() + ": " + error);
  if (ending.interrupted) attempt.interrupt();
  if (ending.traffic) attempt.add_traffic(*ending.traffic);
}

}  // namespace

void require_stream_room(double bytes, Index allowed_bytes) {
  if (bytes <= static_cast<double>(allowed_bytes)) return;
  throw MemoryError(
      fmt::format("holding its samples needs {:.0f} MiB and may use {} MiB; raise buffer.stream_mib, or "
                  "lower window_s or max_width_s",
                  std::ceil(bytes / kMebibyte), allowed_bytes / kMebibyte));
}

MemoryLedger::Loan Searcher::borrow(const Job& job, const std::string& name, const MemoryBudget& amount,
                                    Term term) {
  const Activity::Wait for_others(*job.activity);
  return ledger_.borrow(amount, term,
                        [&] { spdlog::warn("{}: waiting for memory that other searches hold", name); });
}

std::unique_ptr<Searcher::Prepared> Searcher::prepare(const Job& job, const std::string& name, Plan plan,
                                                      Intake intake, Term term) {
  // An injector follows one reader.
  DividedSearch search(plan, ledger_.limits(), ledger_.room(), intake, !job.settings.injection);
  announce(name, plan, search.memory(), job.settings);
  if (const Index workers = std::max(search.parts(), search.memory().workers); workers > 1)
    spdlog::info("{}: its {} divided among {} GPUs", name, search.parts() > 1 ? "band is" : "beams are",
                 workers);
  MemoryLedger::Loan loan = borrow(job, name, search.need(), term);
  auto prepared = std::make_unique<Prepared>(Prepared{std::move(plan), std::move(loan), std::move(search)});
  prepared->search.allocate(*machine_.backend, machine_.pool, next_worker_++);
  return prepared;
}

void Searcher::stand_by(const Job& job, Standby& standby) {
  const Header header = standby.layout.header(0, 0);
  const io::Json settings{job.settings.wants_drift(header), io::settings_record(job.settings)};
  if (standby.prepared && standby.settings == settings) return;
  standby.prepared.reset();
  standby.settings = settings;
  standby.prepared =
      prepare(job, standby.name, make_plan(header, {standby.layout.beams, job.settings.beams}, job.settings),
              {Intake::Kind::stream, standby.layout.heap}, Term::standing);
}

io::Status Searcher::search(const Job& job, io::Feed& feed, Standby* standby) {
  Attempt attempt(job, feed.name(), output_, machine_.backend->name());
  try {
    attempt.identify({feed.name(), moment_text(), feed.headers(), job.settings});
    const io::Status status = attempt.guard([&] {
      // A SPEAD input's header is in the configuration already.
      if (!feed.heaps()) feed.overrule(job.settings.samples.header);
      return run(job, attempt, feed, standby);
    });
    feed.close(attempt.error());
    return status;
  } catch (const std::exception& error) {
    feed.close(error.what());
    throw;
  }
}

void Searcher::search(const Job& job, FileFeed& feed) {
  const std::shared_ptr<void> close_at_exit(nullptr, [&](void*) { feed.close({}); });
  feed.start(job);
  Attempt attempt(job, feed.name(), output_, machine_.backend->name());
  attempt.identify(feed.observation());
  attempt.guard(
      [&] { return run(job, attempt, feed, nullptr, [&] { attempt.identify(feed.observation()); }); });
  if (!attempt.interrupted()) recogniser_.note_done(feed.observation(), feed.observation().id);
}

// Data shorter than the lookahead have a plan of their own, as they would in a file.
io::Status Searcher::run(const Job& job, Attempt& attempt, io::Feed& feed, Standby* standby,
                         const std::function<void()>& ended) {
  const Index wanted = lookahead(feed.headers().front(), job.settings, buffer_);
  const double bytes = feed.bytes_to_hold(wanted);
  require_stream_room(bytes, ledger_.room().stream_bytes);
  const MemoryLedger::Loan held = borrow(
      job, feed.name(), {.stream_bytes = standby != nullptr ? 0 : static_cast<Index>(bytes)}, Term::passing);
  feed.hold(wanted);
  if (standby != nullptr) stand_by(job, *standby);

  const Stream::Reach reach = job.activity->waiting([&] { return feed.await(wanted); });
  if (reach.ended && reach.spectra == 0) {
    take_ending(attempt, feed.ending());
    throw InputError("it has a header, but not one whole spectrum");
  }
  if (const std::optional<std::string> content = feed.identify(reach.spectra, job.settings.samples)) {
    io::Observation observation(feed.name(), *content, feed.headers(), job.settings);
    // Reading a beam that lags would count against it, so several beams are known by their checksum.
    const auto read = [&](Region region, Rows out) {
      return feed.read(0, region, out, machine_.pool).gaps.empty();
    };
    observation.recordings = {feed.beams() == 1
                                  ? io::recording_digest(feed.headers().front(), reach.spectra, read)
                                  : io::digest(*content)};
    attempt.identify(std::move(observation));
  }
  if (feed.beams() == 1) attempt.note_if_alone();
  const RunHooks hooks = attempt.hooks();
  std::unique_ptr<Prepared> own;
  if (standby == nullptr || reach.ended) {
    if (standby != nullptr) standby->prepared.reset();
    Header header = feed.headers().front();
    if (reach.ended) header.spectra = reach.spectra;
    own = prepare(job, feed.name(), make_plan(header, attempt.observation().field(), job.settings),
                  {Intake::Kind::stream, feed.heaps()});
  }

  Prepared& prepared = own ? *own : *standby->prepared;
  Stream* stream = &feed;
  std::optional<TappedStream> tapped;
  if (Injector* injector = attempt.start_injecting(prepared.plan))
    stream = &tapped.emplace(*stream, *injector);
  std::optional<RecordedStream> recorded;
  if (Recording* recording =
          attempt.start_products(products_, prepared.plan).record(feed.headers(), lookback(prepared.plan)))
    stream = &recorded.emplace(*stream, *recording);
  Outcome outcome = prepared.search.run(*stream, hooks);
  Plan searched = prepared.plan;
  std::visit([&](auto& plan) { plan.header.spectra = outcome.spectra; }, searched);
  const io::Feed::Ending ending = feed.ending();
  if (ended) ended();
  take_ending(attempt, ending);
  for (const auto& [beam, gap] : ending.gaps) outcome.gaps.add(beam, gap);
  return attempt.conclude(searched, outcome);
}

void Searcher::refuse(const Job& job, const std::string& input, const std::string& error) {
  Attempt attempt(job, input, output_, machine_.backend->name());
  attempt.identify({input, moment_text(), {}, job.settings});
  attempt.add_error(input + ": " + error);
  attempt.fail();
}

}  // namespace beamsift::app
