#pragma once

// Keeps account of what the daemon is doing and has done, for systemd's watchdog and for the HTTP routes.
// docs/monitoring.md is the reference for the figures.

#include <list>
#include <mutex>

#include "app/output/job.hpp"
#include "io/net/feed.hpp"
#include "pipeline/injection/completeness.hpp"

namespace beamsift::app {

// Any thread may use the monitor, except where a function says otherwise.
class Monitor {
 public:
  // Says what is wrong with one part of the daemon, or nothing if that part is well. It is called on the
  // thread that asks for faults(), and must not block.
  using Probe = std::function<std::optional<std::string>()>;

  // The account of one input. The monitor owns it, and the monitor's mutex guards its counts.
  struct Input {
    // Sums in which a value's weight fades exponentially with its age.
    struct Recent {
      double data_s = 0;  // observing time searched
      double busy_s = 0;  // the time that searching it took
      double samples = 0;
      double flagged = 0;  // samples taken out as interference
      double candidates = 0;
      Instant as_of = time_now();

      // Fades the sums to the present moment, and returns this object.
      Recent& age();
    };

    Monitor& monitor;
    std::string name;
    std::function<io::Json()> traffic;  // the network's counters, for inputs_status(); may be empty
    std::array<Index, io::kStatusNames.size()> observations{};  // that have ended, by io::Status
    io::Json verdicts{{"candidate", 0}, {"rfi", 0}, {"injection", 0}};
    Completeness injections;
    double searched_s = 0;
    double latency_s = 0;  // of the last block
    StageTimes times;
    Recent recent;
  };

  // One thread's work for an input. While the task lives, the watchdog expects its activity() to advance.
  class Task {
   public:
    // `label` names the observation; it is empty for a thread that only takes data in. `feed` gives the
    // backlog of a stream, and must outlive the task.
    explicit Task(Input& input, std::string label = {}, const io::Feed* feed = nullptr);
    Task(const Task&) = delete;
    Task& operator=(const Task&) = delete;
    ~Task();

    Activity& activity() const { return *activity_; }
    // Returns a copy of the job that also reports to the monitor. The task must outlive the job's search.
    Job watch(Job job) const;

   private:
    friend Monitor;
    Input& input_;
    Monitor& monitor_ = input_.monitor;
    std::string label_;
    const io::Feed* feed_;
    std::shared_ptr<Activity> activity_ = std::make_shared<Activity>();
  };

  Input& add_input(std::string name);
  // `part` is put before each of the probe's faults, and may be empty if the probe names the part itself.
  // add_probe() and faults() must be called from one and the same thread.
  void add_probe(const std::string& part, Probe probe);
  // Whatever keeps the daemon from hearing an input or from passing on a result, at this moment.
  std::vector<std::string> faults() const;
  // The latest moment at which every task was known to be advancing, or waiting for input.
  Instant last_well() const;
  // The array `inputs` of /api/status.
  io::Json inputs_status() const;
  // The answer to /api/completeness: the recovery of test signals, for all inputs together and for each.
  io::Json completeness() const;
  // Tells systemd what is being searched. Tasks do so too, as they start and end.
  void announce() const;

 private:
  void announce_locked() const;

  mutable std::mutex mutex_;
  std::list<Input> inputs_;
  std::list<const Task*> tasks_;
  Completeness injections_;
  std::vector<std::pair<std::string, Probe>> probes_;  // each with the prefix of its faults
};

}  // namespace beamsift::app
