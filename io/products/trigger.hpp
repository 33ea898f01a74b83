#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "io/logs/repeats.hpp"
#include "io/products/outcomes.hpp"
#include "io/products/product_settings.hpp"

namespace beamsift::io {

// Runs a program for each new signal that passes a filter. A thread of its own starts them and waits for
// them.
class Trigger {
 public:
  explicit Trigger(TriggerSettings settings);
  // Waits for the programs, each until its time-out.
  ~Trigger();

  // For a process that SIGINT, SIGTERM and SIGHUP end at once: they then also kill the programs, which would
  // otherwise outlive their time-outs.
  static void end_with_process();

  // Never waits. Safe from any thread. `text` is the line as it was logged, and `twins` are its signal in
  // other searches of the same data.
  void offer(const Repeats::Signal& signal, std::string_view text);

  const std::string& program() const { return settings_.command.front(); }
  Json counts() const { return outcomes_.record(); }

 private:
  struct Run {
    std::string id;
    std::string input;
    int process = 0;
    Instant started;
    bool killed = false;
  };

  bool has_room_for(double snr);
  void work(const std::stop_token& stop);
  // Each returns whether the program is running.
  bool start(Run& run);
  bool watch(Run& run);

  TriggerSettings settings_;
  Outcomes outcomes_{"succeeded", "failed", "timed_out", "rate_limited"};
  std::mutex mutex_;
  std::condition_variable_any offered_;
  std::deque<std::pair<Instant, double>> admitted_;  // in the last minute, each with its S/N
  std::vector<Run> waiting_;
  std::jthread worker_;
};

}  // namespace beamsift::io
