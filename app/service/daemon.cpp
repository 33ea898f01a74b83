#include "app/service/daemon.hpp"

#include <spdlog/spdlog.h>
#include <systemd/sd-daemon.h>

#include "app/page/routes.hpp"
#include "app/service/servable.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {
namespace {

// The watchdog is fed this many times within systemd's limit, so one step of a search may take three quarters
// of that limit.
constexpr int kFeedingsPerLimit = 4;

// Names a stream's observation well enough to find its data again, for a record that has no header.
std::string described(const io::Feed& feed) {
  const Header& header = feed.headers().front();
  return fmt::format("the observation of '{:.80}' from MJD {:.8f}", header.source, header.start_mjd);
}

// Calls `allocate`. Returns the cause if there was not enough memory, or no plan that fits.
std::optional<std::string> shortage_in(const std::function<void()>& allocate) try {
  allocate();
  return std::nullopt;
} catch (const InputError& error) {
  return error.what();
} catch (const std::bad_alloc&) {
  return "the machine ran out of memory";
}

}  // namespace

Daemon::Spead::Spead(const SpeadSettings& settings)
    : address(settings.listen.front().text()),
      receiver(settings, [this](std::shared_ptr<io::Feed> feed) { feeds.push(std::move(feed)); }),
      standby{receiver.name(), settings.layout} {}

Daemon::Daemon(io::asio::io_context& events, const config::Config& config, io::OutputFolder& output,
               Machine& machine, Job job)
    : events_(events),
      config_(config),
      output_(output),
      job_(std::move(job)),
      searcher_(output, machine, config.products) {
  if (std::uint64_t limit_us = 0; sd_watchdog_enabled(0, &limit_us) > 0)
    feed_watchdog(std::chrono::microseconds(limit_us / kFeedingsPerLimit));
  job_.stop = stop_.get_token();
  monitor_.add_probe({}, [this] { return output_.fault(); });
  monitor_.add_probe({}, [this] { return products().fault(); });
  reload(config);
  for (const InputSettings& input : config.inputs)
    std::visit([this](const auto& settings) { open(settings); }, input);
  if (!config.http) return;
  io::HttpServer::Routes routes = monitoring_routes();
  routes.merge(page_routes(config.output, {config.allow_labels}));
  http_.emplace(events, *config.http, std::move(routes), config.http_hosts);
  greetings_.insert(greetings_.begin(), "serving http://" + http_->address());
}

void Daemon::feed_watchdog(std::chrono::microseconds period) {
  watchdog_.expires_after(period);
  watchdog_.async_wait([this, period](const io::ErrorCode& error) {
    if (error) return;
    if (monitor_.last_well() > watchdog_fed_) {
      watchdog_fed_ = time_now();
      sd_notify(0, "WATCHDOG=1");
    }
    feed_watchdog(period);
  });
}

void Daemon::reload(const config::Config& config) {
  // The settings must suit both the inputs that the next start would open and the inputs that are open.
  for (const config::Config* opened : {&config, &config_})
    describe_spead_inputs(opened->inputs, config.search, opened->buffer, searcher_.machine.ledger.limits());
  const std::lock_guard lock(job_mutex_);
  if (config.injection) {
    spdlog::info("injecting {}", injection_text(*config.injection, config.search));
  } else if (job_.settings.injection) {
    spdlog::info("no longer injecting");
  }
  job_.settings = config.search;
  job_.settings.injection = config.injection;
  for (Spead& spead : speads_) {
    spead.feeds.push(nullptr);
    for (const InputSettings& input : config.inputs) {
      const auto* fresh = std::get_if<SpeadSettings>(&input);
      if (fresh != nullptr && fresh->listen.front().text() == spead.address)
        spead.receiver.relabel(fresh->layout);
    }
  }
}

Job Daemon::next_job() const {
  const std::lock_guard lock(job_mutex_);
  return job_;
}

void Daemon::open(const WatchSettings& settings) {
  Monitor::Input& input = monitor_.add_input(settings.directory.string());
  FolderInput& folder = folders_.emplace_back(
      settings, FolderContext{searcher_, output_, input, config_.join, [this] { return next_job(); }});
  monitor_.add_probe(input.name, [&folder] { return folder.fault(); });
  loops_.emplace_back([&folder] { folder.run(); });
  greetings_.push_back("watching " + input.name);
}

void Daemon::open(const PipeSettings& settings) {
  Monitor::Input& input = monitor_.add_input({});
  const auto refused = [this, &input](const std::string& error) {
    try {
      record_failure(input, error);
    } catch (const std::system_error&) {
      fail(std::current_exception());
    }
  };
  const auto began = [this, &input, refused](const std::shared_ptr<io::Feed>& feed) {
    try {
      spawn([this, &input, feed] { search(*feed, input); });
    } catch (const std::system_error& error) {
      refused(fmt::format("cannot start a search of {}: {}", described(*feed), error.what()));
      feed->close(error.what());
    }
  };
  const auto finished = [this] {
    --open_pipes_;
    end_if_idle();
  };
  const io::PipeInput& pipe =
      pipes_.emplace_back(events_, settings, io::PipeInput::Handlers{began, refused, finished});
  ++open_pipes_;
  input.name = pipe.name();
  input.traffic = [&pipe] { return io::traffic_record(pipe.traffic()); };
  monitor_.add_probe(input.name, [&pipe] { return pipe.fault(); });
  greetings_.push_back("listening on " + input.name);
}

void Daemon::open(const SpeadSettings& settings) {
  Spead& spead = speads_.emplace_back(settings);
  if (!settings.layout.epoch_mjd) {
    spdlog::warn(
        "{}: epoch_mjd is not set, so its dates are from this machine's clock, and late by the data's delay "
        "in reaching it",
        spead.receiver.name());
  }
  // reload() has found that the plan fits the settings, so a failure here is a shortage that may pass.
  const std::optional<std::string> shortage = shortage_in([&] {
    spead.receiver.pool().reserve(lookahead(settings.layout.header(0, 0), config_.search, config_.buffer));
    stand_by(searcher_.machine, spead.standby, job_.settings, *job_.activity);
    const PreparedSearch& prepared = *spead.standby.prepared;
    // Samples are recorded as they enter the buffer, and a search that lags keeps the buffer full.
    const BufferShape& buffer = prepared.graphs.memory().buffer;
    searcher_.products.reserve_recording(spead.receiver.name(), settings.layout,
                                         prepared.search->lookback() + buffer.stripes * buffer.stripe_spectra,
                                         std::ssize(config_.inputs));
  });
  if (shortage) throw MemoryError(fmt::format("{}: {}", spead.receiver.name(), *shortage));
  Monitor::Input& input = monitor_.add_input(spead.receiver.name());
  input.traffic = [&spead] { return io::traffic_record(spead.receiver.traffic()); };
  monitor_.add_probe(input.name,
                     [&spead] { return spead.unprepared ? spead.unprepared : spead.receiver.fault(); });
  loops_.emplace_back([&spead, &input] {
    const std::shared_ptr<void> close_at_exit(nullptr, [&](void*) { spead.feeds.close(); });
    spead.receiver.run(Monitor::Task(input).activity());
  });
  loops_.emplace_back([this, &spead, &input] { search_heaps(spead, input); });
  greetings_.push_back("listening on " + input.name);
}

void Daemon::prepare_standby(Spead& spead, Monitor::Input& input) {
  const std::optional<std::string> cause = shortage_in([&] {
    const Monitor::Task task(input);
    stand_by(searcher_.machine, spead.standby, next_job().settings, task.activity());
  });
  if (!cause) return;
  spdlog::error("{}: {}; it will be tried again for the next observation", input.name, *cause);
  io::asio::post(events_, [&spead, cause] { spead.unprepared = cause; });
}

void Daemon::search_heaps(Spead& spead, Monitor::Input& input) try {
  while (const std::optional<std::shared_ptr<io::Feed>> feed = spead.feeds.pop()) {
    io::asio::post(events_, [&spead] { spead.unprepared.reset(); });
    if (*feed) search(**feed, input, &spead.standby);
    if (!stop_.stop_requested()) prepare_standby(spead, input);
  }
} catch (const std::exception& error) {
  // Observations may be waiting behind the one that failed, and each needs its record.
  io::asio::post(events_, [this, failure = std::current_exception()] { fail(failure); });
  while (const std::optional<std::shared_ptr<io::Feed>> feed = spead.feeds.pop()) {
    if (!*feed) continue;
    (*feed)->close({});
    record_failure(input, fmt::format("{} was not searched: {}", described(**feed), error.what()));
  }
}

void Daemon::search(io::Feed& feed, Monitor::Input& input, Standby* standby) {
  const std::string& source = feed.headers().front().source;
  const Monitor::Task task(
      input, source.empty() ? feed.name() : fmt::format("{:.80} on {}", source, feed.name()), &feed);
  searcher_.search(task.watch(next_job()), feed, standby);
}

void Daemon::record_failure(Monitor::Input& input, const std::string& error) {
  const Monitor::Task task(input);
  searcher_.refuse(task.watch(next_job()), input.name, error);
}

void Daemon::spawn(std::function<void()> work) {
  // The thread joins threads_ only once it has started, so a failure to start leaves no entry there.
  std::list<std::jthread> one(1);
  one.front() = std::jthread([this, place = one.begin(), work = std::move(work)] {
    std::exception_ptr error;
    try {
      work();
    } catch (...) {
      error = std::current_exception();
    }
    io::asio::post(events_, [this, place, error = std::move(error)] {
      threads_.erase(place);
      if (error) fail(error);
      end_if_idle();
    });
  });
  threads_.splice(threads_.end(), one);
}

void Daemon::fail(std::exception_ptr error) {
  if (!error_) error_ = std::move(error);
  stop();
}

void Daemon::end_if_idle() {
  if (threads_.empty() && open_pipes_ == 0) events_.stop();
}

void Daemon::stop() {
  if (!stop_.request_stop()) return;
  sd_notify(0, "STOPPING=1");
  spdlog::info("stopping: finishing the data already read");
  for (Spead& spead : speads_) spead.receiver.stop();
  for (io::PipeInput& pipe : pipes_) pipe.stop();
}

void Daemon::run() {
  sd_notify(0, "READY=1");
  monitor_.announce();
  for (const std::string& greeting : greetings_) spdlog::info("{}", greeting);
  spdlog::info("ready");
  const auto busy = io::asio::make_work_guard(events_);
  for (std::function<void()>& loop : std::exchange(loops_, {})) spawn(std::move(loop));
  // The searches must still end and be recorded, whatever a handler throws.
  while (!events_.stopped()) {
    try {
      events_.run();
    } catch (...) {
      fail(std::current_exception());
    }
  }
  if (error_) std::rethrow_exception(error_);
}

}  // namespace beamsift::app
