#include "app/searcher.hpp"

#include <spdlog/spdlog.h>

#include "app/describe.hpp"
#include "pipeline/data/errors.hpp"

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

// A stream that fails before its samples are known is a new event each time.
std::string moment_text() {
  return std::to_string(std::chrono::system_clock::now().time_since_epoch().count());
}

void take_ending(Attempt& attempt, const io::Feed::Ending& ending) {
  for (const std::string& error : ending.errors) attempt.add_error(attempt.name() + ": " + error);
  if (ending.interrupted) attempt.interrupt();
  if (ending.traffic) attempt.add_traffic(*ending.traffic);
}

}  // namespace

void require_stream_room(double bytes, const MemoryBudget& budget) {
  if (bytes <= static_cast<double>(budget.stream_bytes)) return;
  throw MemoryError(
      fmt::format("holding its samples needs {:.0f} MiB and may use {} MiB; raise buffer.stream_mib, or "
                  "lower window_s or max_width_s",
                  std::ceil(bytes / kMebibyte), budget.stream_bytes / kMebibyte));
}

struct Searcher::Prepared {
  Plan plan;
  MemoryLedger::Loan loan;
  std::unique_ptr<SearchGraph> graph;
};

MemoryLedger::Loan Searcher::borrow(const Attempt& attempt, const MemoryBudget& amount) {
  const Activity::Wait for_others(*attempt.job().activity);
  return ledger_.borrow(
      amount, [&] { spdlog::warn("{}: waiting for memory that other searches hold", attempt.name()); });
}

std::unique_ptr<Searcher::Prepared> Searcher::prepare(const Attempt& attempt, Plan plan, Intake intake) {
  const MemoryPlan memory = plan_memory(plan, ledger_.limits(), buffer_, intake);
  announce(attempt.name(), plan, memory, attempt.job().settings.data_decide());
  auto prepared = std::make_unique<Prepared>(
      Prepared{std::move(plan), borrow(attempt, {memory.host_bytes, memory.device_bytes})});
  prepared->graph = std::make_unique<SearchGraph>(prepared->plan, memory, *machine_.backend, machine_.pool);
  return prepared;
}

io::Status Searcher::search(const Job& job, const Inputs& inputs) {
  io::Observation observation(inputs.paths(), inputs.headers(), job.settings);
  if (inputs.grouping() == Grouping::declared_beams) observation.place_declared_beams();
  const std::optional<io::Status> before = output_.ending_of(observation.id);
  if (before && (before == io::Status::complete || !job.retry)) {
    spdlog::info("{}: already in the log, as observation {}", inputs.name(), observation.id);
    if (job.retry && job.show) output_.for_each_candidate(observation.id, job.show);
    return *before;
  }

  Attempt attempt(job, inputs.name(), output_, machine_.backend->name());
  attempt.identify(std::move(observation));
  for (const std::string& error : inputs.errors()) attempt.add_error(error);
  if (inputs.empty()) return attempt.fail();
  return attempt.guard([&] {
    const RunHooks hooks = attempt.hooks();
    const std::unique_ptr<Prepared> prepared = prepare(attempt, inputs.plan(job.settings), {});
    return attempt.conclude(prepared->plan, prepared->graph->run(inputs.sources(), hooks));
  });
}

io::Status Searcher::search(const Job& job, io::Feed& feed) {
  Attempt attempt(job, feed.name(), output_, machine_.backend->name());
  try {
    attempt.identify({feed.name(), moment_text(), feed.headers(), job.settings});
    const io::Status status = attempt.guard([&] { return run(attempt, feed); });
    feed.close(attempt.error());
    return status;
  } catch (const std::exception& error) {
    feed.close(error.what());
    throw;
  }
}

// Data shorter than the lookahead have a plan of their own, as they would in a file.
io::Status Searcher::run(Attempt& attempt, io::Feed& feed) {
  const Job& job = attempt.job();
  const auto prepare_for = [&](Index spectra) {
    Header header = feed.headers().front();
    header.spectra = spectra;
    return prepare(attempt, make_plan(header, feed.beams(), job.settings),
                   {Intake::Kind::stream, feed.heaps()});
  };
  const Index wanted = lookahead(feed.headers().front(), job.settings, buffer_);
  const double bytes = feed.bytes_to_hold(wanted);
  require_stream_room(bytes, ledger_.budget());
  const MemoryLedger::Loan held =
      borrow(attempt, {.stream_bytes = feed.live() ? 0 : static_cast<Index>(bytes)});
  feed.hold(wanted);
  // A sender that cannot wait should not have to wait for the allocation too.
  std::unique_ptr<Prepared> prepared = feed.live() ? prepare_for(kOpenEnded) : nullptr;

  const Stream::Reach reach = job.activity->waiting([&] { return feed.await(wanted); });
  if (reach.ended && reach.spectra == 0) {
    take_ending(attempt, feed.ending());
    throw InputError("it has a header, but not one whole spectrum");
  }
  const std::string content = feed.identify(reach.spectra, job.settings.samples);
  attempt.identify({feed.name(), content, feed.headers(), job.settings});
  if (reach.ended) prepared.reset();
  const RunHooks hooks = attempt.hooks();
  if (!prepared) prepared = prepare_for(reach.ended ? reach.spectra : kOpenEnded);

  Outcome outcome = prepared->graph->run(feed, hooks);
  prepared->graph.reset();
  std::visit([&](auto& plan) { plan.header.spectra = outcome.spectra; }, prepared->plan);
  const io::Feed::Ending ending = feed.ending();
  take_ending(attempt, ending);
  for (const auto& [beam, gap] : ending.gaps) outcome.gaps.add(beam, gap);
  return attempt.conclude(prepared->plan, outcome);
}

void Searcher::refuse(const Job& job, const std::string& input, const std::string& error) {
  Attempt attempt(job, input, output_, machine_.backend->name());
  attempt.identify({input, moment_text(), {}, job.settings});
  attempt.add_error(input + ": " + error);
  attempt.fail();
}

}  // namespace beamsift::app
