#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift {

// Runs the iterations of a loop on `threads` threads, the caller's among them. Several stages may
// share one pool, and loops may nest.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  Index threads() const { return std::ssize(workers_) + 1; }

  // Calls `body` on pieces of [0, count) that are `grain` long, and waits. Rethrows the first error.
  void for_ranges(Index count, Index grain, const std::function<void(Range)>& body);

  template <class Body>
  void for_each(Index count, Index grain, const Body& body) {
    for_ranges(count, grain, [&](Range range) {
      for (Index i = range.begin; i < range.end; ++i) body(i);
    });
  }

 private:
  struct Loop;
  void help(Loop& loop, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable finished_;
  std::list<Loop*> loops_;
  bool stopping_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace beamsift
