#pragma once

#include <list>
#include <mutex>

#include "app/output/job.hpp"
#include "io/net/feed.hpp"
#include "pipeline/injection/completeness.hpp"

namespace beamsift::app {

// What the daemon is doing and has done, for the watchdog and the HTTP routes. Safe from any thread.
class Monitor {
 public:
  struct Input;
  // Says what is wrong with one part of the daemon, if anything is. It is called on the thread that asks for
  // faults(), and must not block.
  using Probe = std::function<std::optional<std::string>()>;

  // One thread's work for an input, while this lives.
  class Task {
   public:
    // `label` names the observation; it is empty for a thread that only takes data in.
    Task(Monitor& monitor, Input& input, std::string label = {}, const io::Feed* feed = nullptr);
    Task(const Task&) = delete;
    Task& operator=(const Task&) = delete;
    ~Task();

    Activity& activity() const { return *activity_; }
    // The same job, which also reports here.
    Job watch(Job job) const;

   private:
    friend Monitor;
    Monitor& monitor_;
    Input& input_;
    std::string label_;
    const io::Feed* feed_;
    std::shared_ptr<Activity> activity_ = std::make_shared<Activity>();
  };

  struct Input {
    // Sums in which a value's weight fades with its age.
    struct Recent {
      double data_s = 0;
      double busy_s = 0;
      double samples = 0;
      double flagged = 0;
      double lines = 0;
      Instant as_of = time_now();

      Recent& age();
    };

    std::string name;
    std::function<io::Json()> traffic;  // may be empty; called on status()'s thread
    std::array<Index, io::kStatusNames.size()> observations{};
    io::Json lines{{"candidate", 0}, {"rfi", 0}, {"injection", 0}};
    Completeness injections;
    double searched_s = 0;
    double latency_s = 0;
    StageTimes times;
    Recent recent;
  };

  // `changed` gets a line that says what is being searched.
  explicit Monitor(std::function<void(const std::string&)> changed) : changed_(std::move(changed)) {}

  Input& add_input(std::string name, std::function<io::Json()> traffic = {});
  // `part` comes before each fault, and may be empty if the probe names its own. Both calls are for one
  // thread.
  void add_probe(const std::string& part, Probe probe);
  // What keeps the daemon from hearing an input or passing on a result, now.
  std::vector<std::string> faults() const;
  // The latest moment at which every task was known to be well.
  Instant last_well() const;
  io::Json inputs_status() const;
  // Of all inputs together, and of each.
  io::Json completeness() const;
  void announce() const;

 private:
  void announce_locked() const;

  std::function<void(const std::string&)> changed_;
  mutable std::mutex mutex_;
  std::list<Input> inputs_;
  std::list<const Task*> tasks_;
  Completeness injections_;
  std::vector<std::pair<std::string, Probe>> probes_;
};

}  // namespace beamsift::app
