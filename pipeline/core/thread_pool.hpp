#pragma once

// Parallel loops on the CPU, for the readers of files and for the CPU back end.

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift {

// Runs the iterations of a loop on `threads` threads, of which the caller's is one. Several threads may run
// loops on one pool at once, and loops may nest. No loop may be running when the pool is destroyed.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  Index threads() const { return std::ssize(workers_) + 1; }

  // Cuts [0, count) into ranges of `grain` iterations, or of 1 if `grain` is less, and calls `body` on each,
  // in any order and from several threads at once. Returns when all calls have. If a call throws, the ranges
  // that have not started are skipped, and one of the exceptions is rethrown.
  void for_ranges(Index count, Index grain, const std::function<void(Range)>& body);

  // Like for_ranges(), but calls body(i) for each iteration.
  template <class Body>
  void for_each(Index count, Index grain, const Body& body) {
    for_ranges(count, grain, [&](Range range) {
      for (Index i = range.begin; i < range.end; ++i) body(i);
    });
  }

 private:
  struct Loop;
  // Runs ranges of the loop until none is left. `lock` is held on entry and on return, but not in between.
  void help(Loop& loop, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable finished_;
  std::list<Loop*> loops_;  // the loops that may have ranges left, oldest first
  bool stopping_ = false;
  std::vector<std::jthread> workers_;  // last, so that they are joined before the rest is destroyed
};

}  // namespace beamsift
