#include "library/search.hpp"

#include <spdlog/spdlog.h>

#include "io/net/feed.hpp"
#include "library/content.hpp"
#include "library/kinds.hpp"
#include "library/prepared_search.hpp"
#include "library/search_run.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/cutout/recording.hpp"
#include "pipeline/injection/taps.hpp"
#include "pipeline/voltage/antennas.hpp"
#include "pipeline/voltage/memory.hpp"
#include "pipeline/voltage/producer.hpp"

namespace beamsift {
namespace {

// For a stream that its samples do not identify.
std::string moment_text() {
  return std::to_string(std::chrono::system_clock::now().time_since_epoch().count());
}

// Returns the spectra that the settings ask for, and tells the user if that is a part. Throws InputError if
// there are none.
Range spectra_to_search(const std::string& name, const Header& header, const SearchSettings& settings) {
  const Range spectra = settings.part.spectra_in(header);
  if (settings.part.whole()) return spectra;
  if (settings.injection) throw InputError("test signals cannot be added to a part of its time");
  if (spectra.empty()) {
    throw InputError(fmt::format("it lasts {:.9g} s, and has no spectrum in the part from {} s",
                                 header.duration_s(), settings.part.from_s));
  }
  spdlog::info(
      "{}: searching {:.9g} to {:.9g} s of its {:.9g} s; a signal that runs past either end loses S/N", name,
      static_cast<double>(spectra.begin) * header.spectrum_s,
      static_cast<double>(spectra.end) * header.spectrum_s, header.duration_s());
  return spectra;
}

io::Json run_files(SearchRun& run, const Inputs& inputs, const SearchContext& context) {
  Machine& machine = *context.machine;
  const io::Observation& observation = run.observation();
  for (std::size_t i = 0; i < observation.content.size(); ++i) {
    if (const std::string fault = io::second_header_fault(observation.content[i]); !fault.empty())
      throw InputError(observation.content.size() > 1 ? observation.inputs[i] + ": " + fault : fault);
  }
  // A part is planned as if the files held nothing else.
  Header header = inputs.joint_header();
  const Range spectra = spectra_to_search(run.name(), header, observation.settings);
  header.spectra = spectra.size();
  const std::vector<Source*> sources = inputs.sources();
  if (inputs.grouping() == Grouping::declared_beams && sources.size() == 1) run.note_if_alone();
  const HostChanneliser* voltages = inputs.voltages();
  std::optional<BeamformerPlanner> planner;
  if (voltages != nullptr) {
    spdlog::info("{}: {}", run.name(), voltages->forming->describe());
    planner.emplace(*voltages->forming);
  }
  PreparedSearch prepared(machine, run.name(), header, observation.field(), observation.settings,
                          {.planner = planner ? &*planner : nullptr}, *context.activity);
  run.start(prepared.search);
  std::optional<TappedSources> tapped;
  if (Injector* injector = run.injector(); injector != nullptr && !planner)
    tapped.emplace(sources, *injector);
  const std::unique_ptr<Reviewer> reviewer = prepared.search->reviewer();
  RunHooks hooks = run.hooks(reviewer.get());
  if (voltages != nullptr) {
    hooks.write = [&, write = hooks.write](std::vector<Candidate> candidates) {
      judge_antennas(*voltages, candidates, machine.pool, *context.activity);
      write(std::move(candidates));
    };
  }
  const Outcome outcome = prepared.graphs.run(
      planner ? supply_from(*voltages->forming, make_voltage_kernels, spectra.begin, run.injector())
              : supply_from(tapped ? tapped->sources() : sources, spectra.begin),
      hooks);

  for (std::string& error :
       overwritten(inputs, observation, machine.pool, [&] { context.activity->step(); })) {
    run.add_error(std::move(error));
    run.interrupt();
  }
  if (const std::string warning = reviewer ? reviewer->warning(sources, outcome, machine.pool) : "";
      !warning.empty())
    spdlog::warn("{}: {}", run.name(), warning);
  return run.conclude(outcome);
}

io::Json search_in(const Inputs& inputs, const SearchSettings& settings, const OnCandidate& on_candidate,
                   const SearchContext& context) {
  SearchRun run(inputs.name(), on_candidate, context);
  io::Observation observation = context.identity ? context.identity() : inputs.observation(settings);
  if (!context.identity) {
    read_content(inputs, observation, context.machine->pool, [] {});
    observation.id = observation.content_id();
  }
  run.identify(std::move(observation));
  for (const std::string& error : inputs.errors()) run.add_error(error);
  if (inputs.lacked_resources()) run.interrupt();
  return inputs.empty() ? run.fail() : run.guard([&] { return run_files(run, inputs, context); });
}

void note_how_it_ended(SearchRun& run, const io::Feed::EndReport& report) {
  for (const std::string& error : report.errors) run.add_error(run.name() + ": " + error);
  if (report.interrupted) run.interrupt();
  if (report.traffic) run.add_traffic(*report.traffic);
}

// Gives a stream an id from its first `spectra`, if its feed can tell them from others, so that it is known
// when it is sent again.
void identify_by_samples(SearchRun& run, io::Feed& feed, Index spectra, const SearchSettings& settings,
                         ThreadPool& pool) {
  const std::optional<std::string> content = feed.identify(spectra, settings.samples);
  if (!content) return;
  io::Observation observation(feed.name(), *content, feed.headers(), settings);
  // Reading a beam that lags would count against it, so several beams are known by their checksum.
  const auto read = [&](Region region, Rows out) { return feed.read(0, region, out, pool).gaps.empty(); };
  observation.recordings = {feed.beams() == 1 ? io::recording_digest(feed.headers().front(), spectra, read)
                                              : io::digest(*content)};
  run.identify(std::move(observation));
}

// The spectra to wait for before the search of a stream starts. A search that is standing by, and that goes
// through its data block by block, starts on its first block. If it waited for the whole lookahead, it would
// start that far behind, and with many beams it would take seconds to catch up.
Index spectra_to_start(Index lookahead, const Standby* standby) {
  if (standby == nullptr || !standby->prepared->search->carries_state()) return lookahead;
  const PreparedSearch& prepared = *standby->prepared;
  return std::min(lookahead, prepared.search->window(prepared.graphs.memory(), 0, kOpenEnded).end);
}

io::Json run_stream(SearchRun& run, io::Feed& feed, const SearchSettings& settings,
                    const SearchContext& context) {
  Machine& machine = *context.machine;
  Activity& activity = *context.activity;
  Standby* standby = context.standby;
  if (!settings.part.whole()) throw InputError("it is a stream, and only files can be searched in part");
  // A SPEAD input's header comes from the configuration, and a caller who knows the observation has read its
  // header already.
  if (!feed.heaps() && !context.identity) feed.overrule(settings.samples.header);
  const Index wanted = lookahead(feed.headers().front(), settings, machine.buffer);
  const double bytes = feed.bytes_to_hold(wanted);
  require_stream_room(bytes, machine.ledger.room().stream_bytes);
  const MemoryLedger::Loan held = borrow(
      machine, feed.name(), {.stream_bytes = standby != nullptr ? 0 : static_cast<Index>(bytes)}, activity);
  feed.hold(wanted);
  if (standby != nullptr) stand_by(machine, *standby, settings, activity);

  const Stream::Reach reach = activity.waiting([&] { return feed.await(spectra_to_start(wanted, standby)); });
  if (reach.ended && reach.spectra == 0) {
    note_how_it_ended(run, feed.end_report());
    throw InputError("it has a header, but not one whole spectrum");
  }
  identify_by_samples(run, feed, reach.spectra, settings, machine.pool);
  if (feed.beams() == 1) run.note_if_alone();
  // Data that have ended by now get a plan of their own, as they would in a file.
  std::optional<PreparedSearch> own;
  if (standby == nullptr || reach.ended) {
    if (standby != nullptr) standby->prepared.reset();
    Header header = feed.headers().front();
    if (reach.ended) header.spectra = reach.spectra;
    own.emplace(machine, feed.name(), header, run.observation().field(), settings,
                Intake{Intake::Kind::stream, feed.heaps()}, activity);
  }
  PreparedSearch& prepared = own ? *own : *standby->prepared;

  Recording* recording = run.start(prepared.search);
  Stream* stream = &feed;
  std::optional<TappedStream> tapped;
  if (Injector* injector = run.injector()) stream = &tapped.emplace(*stream, *injector);
  std::optional<RecordedStream> recorded;
  if (recording != nullptr) stream = &recorded.emplace(*stream, *recording);
  Outcome outcome = prepared.graphs.run(supply_from(*stream), run.hooks());

  const io::Feed::EndReport report = feed.end_report();
  if (context.identity) run.identify(context.identity());
  note_how_it_ended(run, report);
  for (const auto& [beam, gap] : report.gaps) outcome.gaps.add(beam, gap);
  return run.conclude(outcome);
}

// Closing the feed tells its sender how it went.
io::Json search_in(io::Feed& feed, const SearchSettings& settings, const OnCandidate& on_candidate,
                   const SearchContext& context) try {
  SearchRun run(feed.name(), on_candidate, context);
  run.identify(context.identity ? context.identity()
                                : io::Observation(feed.name(), moment_text(), feed.headers(), settings));
  io::Json record = run.guard([&] { return run_stream(run, feed, settings, context); });
  feed.close(record.at("error").is_null() ? "" : record.at("error").get<std::string>());
  return record;
} catch (const std::exception& error) {
  feed.close(error.what());
  throw;
}

}  // namespace

io::Json search(Sources sources, const SearchSettings& settings, const OnCandidate& on_candidate,
                const SearchContext& context) {
  SearchContext whole = context;
  std::optional<Machine> own;
  if (whole.machine == nullptr) whole.machine = &own.emplace(config::Config{});
  return std::visit([&](auto* source) { return search_in(*source, settings, on_candidate, whole); }, sources);
}

io::Json record_refusal(const std::string& input, const std::string& error, const SearchSettings& settings,
                        const SearchContext& context) {
  const OnCandidate never;
  SearchRun run(input, never, context);
  run.identify({input, moment_text(), {}, settings});
  run.add_error(input + ": " + error);
  return run.fail();
}

}  // namespace beamsift
