#pragma once

#include <atomic>

#include "pipeline/core/stream.hpp"

namespace beamsift {

// What some threads are doing, for others to watch.
class Activity {
 public:
  // While this lives, the first stage waits for something outside, so doing nothing is no hang.
  class Wait {
   public:
    explicit Wait(Activity& activity) : activity_(activity) { activity_.waiting_ = true; }
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait() {
      activity_.step();
      activity_.waiting_ = false;
    }

   private:
    Activity& activity_;
  };

  template <class Call>
  auto waiting(const Call& call) {
    const Wait wait(*this);
    return call();
  }

  void step() { last_step_ = time_now(); }
  // The latest moment at which all was known to be well.
  Instant last_well() const { return waiting_ && blocks == 0 && lines == 0 ? time_now() : last_step_.load(); }

  std::atomic<Index> blocks = 0;  // read, and not yet sifted
  std::atomic<Index> lines = 0;   // sifted, and not yet written

 private:
  std::atomic<bool> waiting_ = false;
  std::atomic<Instant> last_step_ = time_now();
};

}  // namespace beamsift
