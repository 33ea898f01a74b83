#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "pipeline/core/crew.hpp"
#include "pipeline/graph/slots.hpp"

namespace beamsift {

// Counts the steps that one thread has finished, so that others can wait for them. Safe from any thread.
class Progress {
 public:
  void step() {
    const std::lock_guard lock(mutex_);
    ++steps_;
    changed_.notify_all();
  }

  Index steps() const { return steps_; }

  // Waits until so many steps are finished, and helps the crew meanwhile. Throws Aborted after abort().
  void await(Index steps, Crew& crew) {
    crew.help_until([&] { return steps_ >= steps; });
    await(steps);
  }

  // The same, asleep.
  void await(Index steps) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return aborted_ || steps_ >= steps; });
    if (aborted_) throw Aborted();
  }

  void abort() {
    const std::lock_guard lock(mutex_);
    aborted_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<Index> steps_ = 0;
  bool aborted_ = false;
};

}  // namespace beamsift
