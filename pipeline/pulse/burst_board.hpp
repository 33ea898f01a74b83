#pragma once

#include <map>
#include <mutex>

#include "pipeline/core/crew.hpp"
#include "pipeline/graph/progress.hpp"
#include "pipeline/pulse/verdicts/sifter.hpp"

namespace beamsift {

// The burst board is where the searching threads meet, so that each can measure in its own beams the bursts
// that the others found. Chunks count from 0, and each chunk goes through these steps:
//
//   1. Every searching thread calls post() with the pulses that it fitted. The last post sifts them into
//      bursts.
//   2. If beams are compared, every searching thread calls await(), and fills in its own beams' sightings.
//   3. The sifting stage calls take_candidates(), once every thread has finished with the chunk.
//
// Any thread may call any function. Step 2 writes without the lock, since no two threads share a beam.
class BurstBoard {
 public:
  // `posts` is the number of searching threads, times the groups of beams. A thread that waits helps the
  // crew.
  BurstBoard(const PulsePlan& plan, Index posts, Crew& crew)
      : plan_(plan), posts_(posts), crew_(crew), sifter_(plan) {}

  // Each thread must post every chunk once, in order. The pulses' beams are numbered across all threads.
  void post(Index chunk, const ChunkPulses& news) {
    const std::lock_guard lock(mutex_);
    Entry& entry = chunks_[chunk];
    std::ranges::copy(news.found, std::back_inserter(entry.news.found));
    std::ranges::copy(news.waiting, std::back_inserter(entry.news.waiting));
    if (++entry.posts < posts_) return;
    entry.bursts = sifter_.add(std::move(entry.news));
    complete_.step();
  }

  // Whether every thread has posted the chunk.
  bool has(Index chunk) const { return complete_.steps() > chunk; }

  // Waits until every thread has posted a chunk that the caller has posted. The bursts stay valid until
  // take_candidates() removes that chunk. Throws Aborted after abort().
  std::span<Burst> await(Index chunk) {
    complete_.await(chunk + 1, crew_);
    const std::lock_guard lock(mutex_);
    return chunks_.at(chunk).bursts;
  }

  // Removes the chunks before `end`, and returns the candidates of their bursts.
  std::vector<Candidate> take_candidates(Index end) {
    std::vector<Burst> bursts;
    for (const std::lock_guard lock(mutex_); !chunks_.empty() && chunks_.begin()->first < end;)
      std::ranges::move(chunks_.extract(chunks_.begin()).mapped().bursts, std::back_inserter(bursts));
    std::vector<Candidate> candidates;
    for (const Burst& burst : bursts) {
      if (auto candidate = burst_candidate(plan_, burst)) candidates.push_back(std::move(*candidate));
    }
    return candidates;
  }

  void abort() { complete_.abort(); }

 private:
  struct Entry {
    int posts = 0;
    ChunkPulses news;
    std::vector<Burst> bursts;
  };

  const PulsePlan& plan_;
  Index posts_;
  Crew& crew_;
  Progress complete_;  // the chunks that every thread has posted
  std::mutex mutex_;
  PulseSifter sifter_;
  std::map<Index, Entry> chunks_;
};

}  // namespace beamsift
