#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "pipeline/pulse/verdicts/sifter.hpp"

namespace beamsift {

// Where the queues of a pulse search meet, so that each can measure in its beams what the others found.
// Spans count from 0, and each queue posts them in order.
class BurstBoard {
 public:
  BurstBoard(const PulsePlan& plan, int queues) : plan_(plan), queues_(queues), sifter_(plan) {}

  void post(Index span, const SpanPulses& news);
  // Waits until every queue has posted the span. Each may then write its own beams' sightings.
  std::span<Burst> await(Index span);
  // The lines of the spans before `end`, which all queues must have finished with.
  std::vector<Candidate> take_lines(Index end);
  void abort();

 private:
  struct Entry {
    int posts = 0;
    SpanPulses news;
    std::vector<Burst> bursts;
  };

  const PulsePlan& plan_;
  int queues_;
  std::mutex mutex_;
  std::condition_variable posted_;
  PulseSifter sifter_;
  std::map<Index, Entry> spans_;
  bool aborted_ = false;
};

}  // namespace beamsift
