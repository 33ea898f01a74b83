#include "pipeline/core/crew.hpp"

#include <thread>
#include <utility>

#include "pipeline/core/stopwatch.hpp"

namespace beamsift {

bool Crew::Loop::run_one() {
  Index left = untaken;
  while (left > 0 && !untaken.compare_exchange_weak(left, left - 1)) {
  }
  if (left == 0) return false;
  // The loop cannot end before this call does, so `body` is that of the loop from which the index was taken.
  try {
    (*body)(left - 1);
  } catch (...) {
    if (!failed.exchange(true)) error = std::current_exception();
  }
  --unfinished;
  return true;
}

void Crew::Member::for_each(Index count, const Body& body) const {
  // Another thread would only be slower at a single call, since the data are in this one's cache.
  if (count == 1) return body(0);
  Loop& loop = crew.loops_[number];
  loop.body = &body;
  loop.unfinished = count;
  loop.untaken = count;
  while (loop.unfinished > 0) {
    if (!loop.run_one()) std::this_thread::yield();
  }
  if (loop.failed.exchange(false)) std::rethrow_exception(std::exchange(loop.error, nullptr));
}

void Crew::help_until(const std::function<bool()>& done) {
  // A member that is at work posts a loop far more often than this. The value is a judgement.
  constexpr double kPatienceS = 0.004;
  for (Stopwatch idle; !done() && idle.seconds() < kPatienceS;) {
    bool helped = false;
    for (Loop& loop : loops_) helped = loop.run_one() || helped;
    if (helped) {
      idle.lap();
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace beamsift
