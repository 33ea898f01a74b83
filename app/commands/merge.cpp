// `beamsift merge`: joins the folders of shards, or the live messages of nodes, into one output folder.

#include <spdlog/spdlog.h>

#include <csignal>
#include <fstream>

#include "app/commands/commands.hpp"
#include "app/output/products.hpp"
#include "io/merge/broker.hpp"
#include "io/merge/merger.hpp"
#include "io/merge/shards.hpp"
#include "io/seticore/messages.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/stopwatch.hpp"

namespace beamsift::app {
namespace {

// Logs the events and records that the merger gives out, and makes their products.
class MergedLog {
 public:
  explicit MergedLog(const config::Config& config)
      : output(config.output), products_(output, config.products, 1) {}

  void add_event(const io::Json& observation, const io::LoggedCandidate& event) {
    Open& open = open_for(observation);
    open.log.add_new_lines(event.text + '\n');
    open.products->add({&event, 1});
  }

  void add_record(io::Json observation) {
    Open& open = open_for(observation);
    observation["candidates"] = open.log.candidate_count();
    if (open.products) open.products->finish(io::status_of(observation));
    open.log.end(observation);
    open_.erase(observation.at("observation"));
  }

  io::OutputFolder output;

 private:
  struct Open {
    Open(io::OutputFolder& folder, const std::string& id) : log(folder, id) {}

    io::OutputFolder::Entry log;
    std::optional<Products::Entry> products;
  };

  Open& open_for(const io::Json& observation) {
    const std::string id = observation.at("observation");
    Open& open = open_.try_emplace(id, output, id).first->second;
    if (open.products || observation.at("plan").is_null()) return open;
    output.note_running(observation);
    open.products.emplace(products_, observation);
    return open;
  }

  Products products_;
  std::map<std::string, Open> open_;
};

// Feeds the broker's messages to a Merger in order. It saves its progress in `.merged`, past a message only
// once all before it is on disk. So after a crash some messages come again, and none is missed.
class NodeReader {
 public:
  NodeReader(const config::Config& config, MergedLog& log)
      : log_(log),
        path_(config.output / ".merged"),
        broker_(*config.nats),
        merger_(
            log.output, config.search.beams, config.nats->wait_s,
            {std::bind_front(&MergedLog::add_event, &log), std::bind_front(&MergedLog::add_record, &log)}),
        noted_(io::Json::parse(std::ifstream(path_), nullptr, false)) {
    if (!noted_.is_object()) return;
    mark_ = noted_;
    next_ = noted_.value("next", Index{1});
  }

  // The merger's clock. It runs only while the reader has all that the broker has, so after an outage every
  // node's backlog is in before any of it is judged.
  double clock_s() const { return clock_s_; }
  bool waiting() const { return merger_.first_unsettled().has_value(); }

  // Whether the broker has more messages, has none, or cannot be reached.
  enum class State { behind, level, cut_off };
  // Reads a batch of messages, and logs the events that are due.
  State step() {
    // A stall of this process counts for no more than this on the clock. The value is a judgement.
    constexpr double kLongestStepS = 0.5;
    const State state = read();
    const double step_s = watch_.lap();
    if (state == State::level) clock_s_ += std::min(step_s, kLongestStepS);
    while (merger_.settle(clock_s_)) save_progress();
    save_progress();
    return state;
  }

 private:
  State read() try {
    constexpr Index kAtOnce = 500;
    const io::Broker::Extent extent = broker_.extent();
    if (!broker_.goes_on_from(mark_, extent)) {
      next_ = mark_["stream"] == extent.created ? std::clamp<Index>(extent.first, 1, next_) : 1;
      merger_.forget_numbers(next_);
    }
    mark_ = extent.mark();
    if (extent.first > next_) {
      spdlog::error(
          "the broker no longer has messages {} to {}; their candidates are only in the nodes' logs", next_,
          extent.first - 1);
      next_ = extent.first;
    }
    for (const Index end = std::min(extent.last + 1, next_ + kAtOnce); next_ < end; ++next_) {
      if (const std::optional<io::Broker::Message> message = broker_.get(next_)) {
        merger_.take(next_, message->text, clock_s_);
      } else {
        spdlog::error("the broker no longer has message {}; its candidates are only in a node's log", next_);
      }
    }
    return next_ > extent.last ? State::level : State::behind;
  } catch (const io::BrokerError&) {
    return State::cut_off;
  }

  void save_progress() {
    io::Json place = mark_;
    place["next"] = std::min(next_, merger_.first_unsettled().value_or(next_));
    if (place == noted_) return;
    log_.output.sync();
    io::write_file(path_, io::to_line(noted_ = place));
  }

  MergedLog& log_;
  std::filesystem::path path_;
  io::Broker broker_;
  io::Merger merger_;
  io::Json noted_;
  io::Json mark_;  // of the stream, when it was last read
  Index next_ = 1;
  double clock_s_ = 0;
  Stopwatch watch_;
};

bool has_exports(const std::filesystem::path& folder, const std::string& format) {
  std::error_code absent;
  return std::ranges::any_of(std::filesystem::recursive_directory_iterator(folder / "exports", absent),
                             [&](const auto& file) { return file.path().extension() == '.' + format; });
}

int merge_folders(const config::Config& config, const Paths& folders) {
  for (const std::filesystem::path& folder : folders) {
    if (std::error_code absent; std::filesystem::equivalent(folder, config.output, absent))
      throw UsageError(folder.string() + ": a shard's folder cannot also be --out");
  }
  io::OutputFolder output(config.output);
  bool whole = io::merge_shards(folders, output, config.products.cutout_bytes);
  // A shard's exports have only its own candidates, so they are made anew.
  for (const std::string format : {"dat", "cand", "hits", "stamps"}) {
    if ((config.products.exports.contains(format) && !io::is_seticore_format(format)) ||
        std::ranges::any_of(folders, [&](const auto& folder) { return has_exports(folder, format); }))
      whole &=
          candidates({}, {.directory = config.output, .format = format, .into = config.output / "exports"}) ==
          kDone;
  }
  return whole ? kDone : kFailed;
}

int merge_nodes(config::Config config) {
  config.products.cutout_bytes = 0;  // the samples are on the nodes
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  MergedLog log(config);
  NodeReader reader(config, log);
  spdlog::info("ready");

  std::optional<double> stop_s;
  for (;;) {
    const NodeReader::State state = reader.step();
    if (stop_s && (state != NodeReader::State::level || !reader.waiting() || reader.clock_s() > *stop_s))
      break;
    const timespec pause{0, state == NodeReader::State::behind ? 0 : 100'000'000};
    const int signal = sigtimedwait(&signals, nullptr, &pause);
    if (signal == SIGHUP) {
      log.output.reopen();
    } else if (signal > 0) {
      if (stop_s) break;
      if (reader.waiting()) spdlog::info("stopping, once the candidates that are here have waited");
      stop_s = reader.clock_s() + config.nats->wait_s;
    }
  }
  spdlog::info("stopped");
  return kDone;
}

}  // namespace

int merge(const config::Config& config, const Paths& folders) {
  if (folders.empty() && !config.nats)
    throw UsageError("give the shards' folders, or a configuration with 'nats: {url: nats://HOST:PORT}'");
  return folders.empty() ? merge_nodes(config) : merge_folders(config, folders);
}

}  // namespace beamsift::app
