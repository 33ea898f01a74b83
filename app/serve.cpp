#include <spdlog/spdlog.h>

#include "app/supervisor.hpp"
// That brings in Asio, with what it needs first.

#include <boost/asio/signal_set.hpp>
#include <condition_variable>

#include "app/commands.hpp"
#include "app/describe.hpp"
#include "app/searcher.hpp"
#include "app/terminal.hpp"
#include "io/watched_folder.hpp"
#include "pipeline/data/errors.hpp"
#include "pipeline/graph/stage_group.hpp"

namespace beamsift::app {
namespace {

void require_inputs(const config::Config& config) {
  if (config.watched.empty())
    throw UsageError("the configuration has no inputs; add 'inputs: [{watch: FOLDER}]'");
}

std::vector<io::WatchedFolder> open_folders(const config::Config& config) {
  std::vector<io::WatchedFolder> folders;
  for (const config::WatchInput& input : config.watched) {
    std::error_code error;
    std::filesystem::create_directories(input.directory, error);
    if (error)
      throw UsageError(fmt::format("{}: cannot watch it: {}", input.directory.string(), error.message()));
    folders.emplace_back(input.directory, input.settle_s);
  }
  return folders;
}

// The calling thread answers signals and feeds the watchdog, while another searches.
class Daemon {
 public:
  Daemon(const config::Config& config, std::function<config::Config()> reload)
      : config_(config),
        reload_(std::move(reload)),
        folders_(open_folders(config)),
        searcher_(config_, {.progressed = [this] { supervisor_.progressed(); }, .stop = stop_.get_token()}) {}

  void run() {
    await_signal();
    StageGroup worker([this] {
      stop_.request_stop();
      events_.stop();
    });
    worker.start([this] {
      watch();
      events_.stop();
    });
    events_.run();
    worker.join();
  }

 private:
  void await_signal() {
    signals_.async_wait([this](const boost::system::error_code&, int signal) {
      if (signal == SIGHUP) {
        hang_up();
      } else if (stop_.request_stop()) {
        Supervisor::stopping();
        spdlog::info("stopping: finishing the data already read");
      }
      await_signal();
    });
  }

  void hang_up() {
    try {
      searcher_.reopen_logs();
    } catch (const std::system_error& error) {
      spdlog::error("{}; keeping the logs that are open", error.what());
    }
    try {
      SearchSettings search = reload_().search;
      const std::lock_guard lock(mutex_);
      reloaded_ = std::move(search);
    } catch (const UsageError& error) {
      spdlog::error("{}; keeping the old settings", error.what());
      return;
    }
    spdlog::info("reloaded the search settings, for the next observation");
  }

  void search(const std::filesystem::path& file) {
    if (const std::lock_guard lock(mutex_); reloaded_)
      config_.search = *std::exchange(reloaded_, std::nullopt);
    Supervisor::status("searching " + file.string());
    searcher_.search({file});
    supervisor_.progressed();
  }

  void watch() {
    constexpr std::chrono::milliseconds kPollPeriod(200);
    Supervisor::ready();
    for (const config::WatchInput& input : config_.watched)
      spdlog::info("watching {}", input.directory.string());
    const std::stop_token stop = stop_.get_token();
    std::mutex mutex;
    std::unique_lock lock(mutex);
    bool was_idle = false;
    for (std::condition_variable_any pause; !stop.stop_requested();
         pause.wait_for(lock, stop, kPollPeriod, [] { return false; })) {
      for (io::WatchedFolder& folder : folders_) {
        for (const std::filesystem::path& file : folder.poll(io::WatchedFolder::Clock::now())) {
          if (!stop.stop_requested()) search(file);
          was_idle = false;
        }
      }
      if (!std::exchange(was_idle, true)) Supervisor::status("waiting for data");
      supervisor_.progressed();
    }
  }

  // First, so that a signal during a slow start waits its turn.
  boost::asio::io_context events_;
  boost::asio::signal_set signals_{events_, SIGTERM, SIGINT, SIGHUP};
  Supervisor supervisor_{events_};
  std::stop_source stop_;
  config::Config config_;  // changed only by the searching thread, between observations
  std::function<config::Config()> reload_;
  std::mutex mutex_;
  std::optional<SearchSettings> reloaded_;
  std::vector<io::WatchedFolder> folders_;
  Searcher searcher_;
};

}  // namespace

int serve(const config::Config& config, const std::function<config::Config()>& reload) {
  require_inputs(config);
  Daemon(config, reload).run();
  spdlog::info("stopped");
  return kDone;
}

// A plan depends on the data's shape, so this prints one for each file that is waiting.
int check(const config::Config& config) {
  require_inputs(config);
  const Machine machine(config);
  const BackendLimits limits = machine.backend->limits();
  const MemoryBudget budget = memory_budget(limits, config.buffer);
  print(fmt::format(
      "back end: {} ({})\nsettings: {}logs: {}\nmemory: at most {} MiB on the host and {} MiB on the GPU\n",
      machine.backend->name(), machine.backend->device(), io::to_line(io::settings_record(config.search)),
      printable(config.output.string()), budget.host_bytes / kMebibyte, budget.device_bytes / kMebibyte));
  for (const config::WatchInput& input : config.watched) {
    print(fmt::format("watch: {}\n", printable(input.directory.string())));
    if (!std::filesystem::is_directory(input.directory)) continue;
    for (const std::filesystem::path& file : io::WatchedFolder(input.directory, 0).list()) {
      const Inputs inputs({file}, config.search.samples);
      try {
        if (inputs.empty()) {
          spdlog::warn("{}", inputs.errors().front());
          continue;
        }
        const Plan plan = inputs.plan(config.search);
        for (const std::string& line : describe(plan, plan_memory(plan, limits, config.buffer))) {
          print(fmt::format("  {}: {}\n", printable(file.filename().string()), line));
        }
      } catch (const InputError& error) {
        spdlog::warn("{}: {}", file.string(), error.what());
      }
    }
  }
  return kDone;
}

}  // namespace beamsift::app
