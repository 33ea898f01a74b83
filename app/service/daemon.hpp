#pragma once

#include "app/service/supervisor.hpp"
// That brings in Asio, with what it needs first.

#include <thread>

#include "app/output/searcher.hpp"
#include "app/service/folder_input.hpp"
#include "app/service/monitor.hpp"
#include "io/net/http_server.hpp"
#include "io/net/pipe_input.hpp"
#include "io/spead/receiver.hpp"
#include "pipeline/graph/bounded_queue.hpp"

namespace beamsift::app {

// Searches all that the inputs bring. The thread of its events, which makes every call, reads TCP and
// standard input, answers HTTP and feeds the watchdog. A folder has a thread, a SPEAD input two, and each
// other observation one.
class Daemon {
 public:
  // Opens the inputs. Each observation gets a copy of `job`.
  Daemon(io::asio::io_context& events, const config::Config& config, io::OutputFolder& output,
         Machine& machine, Job job);

  // Returns once every input has ended or been stopped, and what it read is in the logs. The first fault in
  // the device or the logs stops all, and is then thrown.
  void run();
  void stop();
  // Takes the search and injection settings, and each SPEAD input's epoch, source and pointing, for the
  // observations that start from now on. Throws as describe_spead_inputs(), and takes nothing, if an input
  // could not be searched so.
  void reload(const config::Config& config);

  // Makes the daemon's health depend on a part that it does not own. Must come before run().
  void add_probe(Monitor::Probe probe) { monitor_.add_probe({}, std::move(probe)); }

  const Products& products() const { return searcher_.products; }

 private:
  struct Spead {
    explicit Spead(const SpeadSettings& settings);

    std::string address;  // the first, as configured
    io::SpeadReceiver receiver;
    Standby standby;
    // The pool bounds what they hold. A null one asks for the standby to be prepared again.
    BoundedQueue<std::shared_ptr<io::Feed>> feeds{kOpenEnded};
    std::optional<std::string> unprepared;  // why the standby could not be; for the thread of the events
  };

  void open(const WatchSettings& settings);
  void open(const PipeSettings& settings);
  void open(const SpeadSettings& settings);
  void watch(FolderInput& folder, Monitor::Input& input);
  void prepare_standby(Spead& spead, Monitor::Input& input);
  void search_heaps(Spead& spead, Monitor::Input& input);
  void search(io::Feed& feed, Monitor::Input& input, Standby* standby = nullptr);
  void record_failure(Monitor::Input& input, const std::string& error);
  Job next_job() const;
  void spawn(std::function<void()> work);
  void fail(std::exception_ptr error);
  void end_if_idle();

  io::asio::io_context& events_;
  const config::Config& config_;
  io::OutputFolder& output_;
  std::stop_source stop_;
  mutable std::mutex job_mutex_;
  Job job_;
  Searcher searcher_;
  Monitor monitor_{Supervisor::status};
  Supervisor supervisor_{events_, [this] { return monitor_.last_well(); }};
  std::list<FolderInput> folders_;
  std::list<io::PipeInput> pipes_;
  std::list<Spead> speads_;
  std::optional<io::HttpServer> http_;
  std::vector<std::function<void()>> loops_;  // the inputs' threads, until they start
  std::vector<std::string> greetings_;
  Index open_pipes_ = 0;
  std::exception_ptr error_;
  std::list<std::jthread> threads_;
};

}  // namespace beamsift::app
