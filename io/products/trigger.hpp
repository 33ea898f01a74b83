#pragma once

// Runs the user's own programs when a candidate is found. docs/triggers.md describes what they get.

#include <condition_variable>
#include <deque>
#include <thread>

#include "io/logs/repeats.hpp"
#include "io/products/outcomes.hpp"
#include "io/products/product_settings.hpp"

namespace beamsift::io {

// Runs one program for each new signal that passes a filter, within a rate limit. A thread of its own starts
// the processes and waits for them. A failed run is counted and warned of, and nothing is thrown.
class Trigger {
 public:
  explicit Trigger(TriggerSettings settings);
  // Waits for the programs, each until its time-out.
  ~Trigger();

  // Makes SIGINT, SIGTERM and SIGHUP kill the running programs before they end this process. It is for a
  // command that does not handle those signals, whose programs would otherwise outlive their time-outs.
  static void end_with_process();

  // Queues a run if the signal is due one. `text` is the candidate's line in the log, which the program gets
  // as its input. Any thread may call this, and it never waits for a program.
  void offer(const Repeats::Signal& signal, std::string_view text);

  const std::string& program() const { return settings_.command.front(); }
  // How many runs have ended in each way.
  Json counts() const { return outcomes_.record(); }

 private:
  struct Admitted {
    Instant time;
    double snr;
    std::string group;
  };
  struct Run {
    std::string id;
    std::string input;
    int process = 0;
    Instant started;
    bool killed = false;
  };

  bool has_room_for(const Candidate& candidate);
  void work(const std::stop_token& stop);
  // Each returns whether the program is running.
  bool start(Run& run);
  bool watch(Run& run);

  TriggerSettings settings_;
  Outcomes outcomes_{"succeeded", "failed", "timed_out", "rate_limited"};
  std::mutex mutex_;
  std::condition_variable_any offered_;
  std::deque<Admitted> admitted_;  // the runs of the last minute
  std::vector<Run> waiting_;
  std::jthread worker_;
};

}  // namespace beamsift::io
