#pragma once

// The daemon behind `beamsift serve`. `beamsift search -` uses it too, for standard input.

#include "io/net/asio.hpp"
// The header above must come before any other part of Asio.

#include <thread>

#include "app/output/searcher.hpp"
#include "app/service/folder_input.hpp"
#include "app/service/monitor.hpp"
#include "io/net/http_server.hpp"
#include "io/net/pipe_input.hpp"
#include "io/spead/receiver.hpp"
#include "pipeline/graph/bounded_queue.hpp"

namespace beamsift::app {

// Searches whatever its inputs bring, and reports to systemd and over HTTP.
//
// The event thread is the thread that calls run(), and every public function must be called on it. It reads
// TCP and standard input, answers HTTP and feeds systemd's watchdog, and it never searches. A watched folder
// has a thread that polls it, and threads for its searches (FolderSearches). A SPEAD input has one thread
// that receives and one that searches. Each observation from TCP or standard input has a thread of its own.
class Daemon {
 public:
  // Opens the inputs, and allocates the memory of the SPEAD inputs. Each observation gets a copy of `job`,
  // with the settings of the moment. The other arguments must outlive the daemon. Throws UsageError for a
  // wrong setting, and MemoryError if the memory is not there.
  Daemon(io::asio::io_context& events, const config::Config& config, io::OutputFolder& output,
         Machine& machine, Job job);

  // Returns once every input has ended or been stopped, and all that was read is in the logs. The first fault
  // in the GPU or the logs stops every input, and is then thrown.
  void run();
  // Stops taking data, and returns at once. The data that have been read are still searched.
  void stop();
  // Takes the search and injection settings, and each SPEAD input's epoch, source and pointing, for the
  // observations that start afterwards. If a SPEAD input could not be searched with those settings, this
  // throws as describe_spead_inputs() does, and changes nothing.
  void reload(const config::Config& config);

  // Makes the daemon's health depend on a part that it does not own. Must come before run().
  void add_probe(Monitor::Probe probe) { monitor_.add_probe({}, std::move(probe)); }

  const Products& products() const { return searcher_.products; }

 private:
  // One SPEAD input. Its receiving thread passes each new observation to its searching thread.
  struct Spead {
    explicit Spead(const SpeadSettings& settings);

    std::string address;  // the first address as it is configured, by which a reload knows the input
    io::SpeadReceiver receiver;
    Standby standby;  // the search that is prepared for the next observation
    // The observations that wait to be searched. The receiver's pool of heaps bounds their memory. A null
    // entry asks the searching thread to prepare the standby again, because the settings have changed.
    BoundedQueue<std::shared_ptr<io::Feed>> feeds{kOpenEnded};
    std::optional<std::string> unprepared;  // why the standby could not be prepared; for the event thread
  };

  void open(const WatchSettings& settings);
  void open(const PipeSettings& settings);
  void open(const SpeadSettings& settings);
  // /healthz, /api/status, /api/completeness and /metrics, which routes.cpp defines.
  io::HttpServer::Routes monitoring_routes() const;
  // Tells systemd's watchdog once in each period that the daemon is alive, but only if every task has been
  // well since the last time. A hang therefore starves the watchdog, and systemd restarts the daemon.
  void feed_watchdog(std::chrono::microseconds period);

  // These five may be called on any thread.
  void prepare_standby(Spead& spead, Monitor::Input& input);
  void search_heaps(Spead& spead, Monitor::Input& input);
  void search(io::Feed& feed, Monitor::Input& input, Standby* standby = nullptr);
  // Logs the record of a stream that was not searched.
  void record_failure(Monitor::Input& input, const std::string& error);
  Job next_job() const;

  // Runs `work` on a new thread. Whatever it throws goes to fail().
  void spawn(std::function<void()> work);
  // Stops the daemon. run() will throw the first such error.
  void fail(std::exception_ptr error);
  void end_if_idle();

  io::asio::io_context& events_;
  const config::Config& config_;
  io::OutputFolder& output_;
  std::stop_source stop_;
  mutable std::mutex job_mutex_;
  Job job_;
  Searcher searcher_;
  Monitor monitor_;
  io::asio::steady_timer watchdog_{events_};
  Instant watchdog_fed_;
  std::list<FolderInput> folders_;
  std::list<io::PipeInput> pipes_;
  std::list<Spead> speads_;
  std::optional<io::HttpServer> http_;
  std::vector<std::function<void()>> loops_;  // the work of the inputs' threads, which run() starts
  std::vector<std::string> greetings_;        // the messages that run() logs before "ready"
  Index open_pipes_ = 0;
  std::exception_ptr error_;
  std::list<std::jthread> threads_;
};

}  // namespace beamsift::app
