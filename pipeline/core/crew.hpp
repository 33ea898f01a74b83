#pragma once

// Lets threads that are waiting for each other share the slowest one's loops. Those loops take well under a
// millisecond, which is too short to wake a ThreadPool for. So a thread that waits does not sleep at first.

#include <atomic>
#include <exception>
#include <functional>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift {

class Crew {
 public:
  using Body = std::function<void(Index)>;

  // What a thread needs to post its loops. One thread at a time may use each member. The crew must outlive
  // it.
  struct Member {
    Crew& crew;
    Index number;

    // Calls `body` once for each index below `count`, in any order, and on any thread that is helping. If
    // calls throw, one of their errors is thrown when all have ended.
    void for_each(Index count, const Body& body) const;
  };

  explicit Crew(Index members) : loops_(members) {}

  // Helps with the members' loops until `done` holds, or until there have been none for a while.
  void help_until(const std::function<bool()>& done);

 private:
  // Each has a cache line to itself.
  struct alignas(64) Loop {
    std::atomic<Index> untaken = 0;
    std::atomic<Index> unfinished = 0;
    const Body* body = nullptr;
    std::atomic<bool> failed = false;
    std::exception_ptr error;

    // Returns false if there was nothing left to take.
    bool run_one();
  };

  std::vector<Loop> loops_;
};

}  // namespace beamsift
