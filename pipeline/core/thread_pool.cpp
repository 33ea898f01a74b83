#include "pipeline/core/thread_pool.hpp"

#include <atomic>
#include <exception>

namespace beamsift {

struct ThreadPool::Loop {
  Index count;
  Index grain;
  const std::function<void(Range)>& body;
  std::atomic<Index> next{0};  // the first iteration that no thread has taken
  int helpers = 0;             // the threads that are working on the loop; guarded by the mutex
  std::exception_ptr error{};
};

ThreadPool::ThreadPool(int threads) {
  for (int i = 1; i < threads; ++i) {
    workers_.emplace_back([this] {
      std::unique_lock lock(mutex_);
      for (;;) {
        work_.wait(lock, [&] { return stopping_ || !loops_.empty(); });
        if (stopping_) return;
        help(*loops_.front(), lock);
      }
    });
  }
}

ThreadPool::~ThreadPool() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  work_.notify_all();
}

void ThreadPool::help(Loop& loop, std::unique_lock<std::mutex>& lock) {
  ++loop.helpers;
  lock.unlock();
  std::exception_ptr error;
  try {
    for (Index begin = 0; (begin = loop.next.fetch_add(loop.grain)) < loop.count;) {
      loop.body({begin, std::min(begin + loop.grain, loop.count)});
    }
  } catch (...) {
    error = std::current_exception();
    loop.next = loop.count;
  }
  lock.lock();
  if (!loop.error) loop.error = std::move(error);
  loops_.remove(&loop);
  if (--loop.helpers == 0) finished_.notify_all();
}

void ThreadPool::for_ranges(Index count, Index grain, const std::function<void(Range)>& body) {
  Loop loop{count, std::max<Index>(grain, 1), body};
  std::unique_lock lock(mutex_);
  if (count > loop.grain) {
    loops_.push_back(&loop);
    work_.notify_all();
  }
  help(loop, lock);
  finished_.wait(lock, [&] { return loop.helpers == 0; });
  if (loop.error) std::rethrow_exception(loop.error);
}

}  // namespace beamsift
