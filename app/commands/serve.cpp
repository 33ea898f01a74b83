#include <malloc.h>
#include <spdlog/spdlog.h>

#include "app/service/daemon.hpp"
// The header above includes io/net/asio.hpp, which must come before any other part of Asio.

#include <boost/asio/signal_set.hpp>

#include "app/commands/commands.hpp"
#include "app/service/servable.hpp"
#include "io/merge/publisher.hpp"

namespace beamsift::app {
namespace {

// Answers SIGHUP: reopens the logs, which may have been rotated, and reloads the settings. Neither failure
// stops the daemon.
void hang_up(Daemon& daemon, io::OutputFolder& output, const std::function<config::Config()>& reload) {
  try {
    output.reopen();
  } catch (const std::system_error& error) {
    spdlog::error("{}; keeping the logs that are open", error.what());
  }
  try {
    const config::Config fresh = reload();
    require_servable(fresh);
    daemon.reload(fresh);
    spdlog::info(
        "reloaded search, samples, injection, and each SPEAD input's epoch, source and pointing, for the "
        "next observation; other keys need a restart");
  } catch (const std::exception& error) {
    spdlog::error("{}; keeping the old settings", error.what());
  }
}

}  // namespace

int serve(const config::Config& config, const std::function<config::Config()>& reload) {
  require_servable(config);
  // Blocks of this size or more go back to the system when they are freed. Left to itself, malloc raises the
  // threshold, and each thread's arena then keeps the large blocks of past observations.
  mallopt(M_MMAP_THRESHOLD, kMebibyte);
  connect_gpu_widely();
  io::asio::io_context events;
  // The signals are caught first, so that one that comes during a slow start is answered afterwards.
  io::asio::signal_set signals(events, SIGTERM, SIGINT, SIGHUP);
  io::OutputFolder output(config.output);
  Machine machine(config);
  std::optional<io::Publisher> publisher;
  if (config.nats) publisher.emplace(config.output, *config.nats);
  std::atomic<bool> all_complete = true;
  const auto ended = [&](io::Status status) {
    if (status != io::Status::complete) all_complete = false;
  };
  Daemon daemon(events, config, output, machine, {.ended = ended});
  if (publisher) daemon.add_probe([&publisher] { return publisher->fault(); });

  bool stopped = false;
  std::function<void(const io::ErrorCode&, int)> answer = [&](const io::ErrorCode&, int signal) {
    stopped = stopped || signal != SIGHUP;
    signal == SIGHUP ? hang_up(daemon, output, reload) : daemon.stop();
    signals.async_wait(answer);
  };
  signals.async_wait(answer);
  daemon.run();
  spdlog::info("stopped");
  return stopped || all_complete ? kDone : kFailed;
}

}  // namespace beamsift::app
