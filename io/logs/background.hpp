#pragma once

// What the threads that tend an output folder share: a pause between their rounds, and a report of failure.

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

namespace beamsift::io {

// Sleeps for `period`, or until a stop is requested. Returns false if a stop has been requested.
inline bool sleep_unless_stopped(const std::stop_token& stop, std::chrono::milliseconds period) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, period, [&] { return stop.stop_requested(); });
}

// Why some work is failing at present, or nothing if it is not. Any thread may use it, and no call waits for
// the work, so a health check gets its answer even while a disk hangs.
class Fault {
 public:
  std::optional<std::string> get() const {
    const std::lock_guard lock(mutex_);
    return cause_;
  }
  // Returns the cause that it replaces, so that the caller can warn only of a change.
  std::optional<std::string> set(std::optional<std::string> cause) {
    const std::lock_guard lock(mutex_);
    return std::exchange(cause_, std::move(cause));
  }

 private:
  mutable std::mutex mutex_;
  std::optional<std::string> cause_;
};

}  // namespace beamsift::io
