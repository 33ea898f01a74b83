#pragma once

#include <atomic>

#include "pipeline/core/stream.hpp"

namespace beamsift {

// Tells a watchdog whether a search is making progress. The stages call step() whenever they finish a piece
// of work. A search that only waits for data is well too, unless work is stuck in its later stages. Safe from
// any thread.
class Activity {
 public:
  // While this lives, the search is waiting for something outside itself, such as data or memory, so doing
  // nothing is no hang.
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

  // Returns call(), and counts the time as such a wait.
  template <class Call>
  auto waiting(const Call& call) {
    const Wait wait(*this);
    return call();
  }

  void step() { last_step_ = time_now(); }
  // The latest moment at which all was known to be well.
  Instant last_well() const {
    return waiting_ && blocks == 0 && candidates == 0 ? time_now() : last_step_.load();
  }

  std::atomic<Index> blocks = 0;      // blocks that have been read, and not yet sifted
  std::atomic<Index> candidates = 0;  // candidates that have been sifted, and not yet written

 private:
  std::atomic<bool> waiting_ = false;
  std::atomic<Instant> last_step_ = time_now();
};

}  // namespace beamsift
