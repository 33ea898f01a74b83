#include <utility>
// Boost 1.74's Asio needs <utility> first.

#include <spdlog/spdlog.h>

#include <boost/asio/io_context.hpp>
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

void watch(const config::Config& config, const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kPollPeriod(200);
  std::vector<io::WatchedFolder> folders;
  for (const config::WatchInput& input : config.watched) {
    std::error_code error;
    std::filesystem::create_directories(input.directory, error);
    if (error)
      throw UsageError(fmt::format("{}: cannot watch it: {}", input.directory.string(), error.message()));
    folders.emplace_back(input.directory, input.settle_s);
  }
  Searcher searcher(config, {.stop = stop});
  for (const config::WatchInput& input : config.watched)
    spdlog::info("watching {}", input.directory.string());

  std::mutex mutex;
  std::unique_lock lock(mutex);
  for (std::condition_variable_any pause; !stop.stop_requested();
       pause.wait_for(lock, stop, kPollPeriod, [] { return false; })) {
    for (io::WatchedFolder& folder : folders) {
      for (const std::filesystem::path& file : folder.poll(io::WatchedFolder::Clock::now())) {
        if (!stop.stop_requested()) searcher.search({file});
      }
    }
  }
}

}  // namespace

int serve(const config::Config& config) {
  require_inputs(config);
  boost::asio::io_context events;
  boost::asio::signal_set signals(events, SIGTERM, SIGINT);
  std::stop_source stop;
  signals.async_wait([&](const boost::system::error_code&, int) {
    spdlog::info("stopping: finishing the data already read");
    stop.request_stop();
  });

  StageGroup worker([&] {
    stop.request_stop();
    events.stop();
  });
  worker.start([&] { watch(config, stop.get_token()); });
  events.run();
  worker.join();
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
