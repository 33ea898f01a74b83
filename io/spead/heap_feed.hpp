#pragma once

// Hands SPEAD frames from the receiver's thread to the search's.

#include <condition_variable>
#include <deque>
#include <map>

#include "io/net/feed.hpp"
#include "io/spead/heap_pool.hpp"

namespace beamsift::io {

// The heaps of all beams and sub-bands that share a timestamp. The memory is [beam][rank][spectrum][channel],
// where a heap's rank is its order of arrival within its beam. The search puts the sub-bands in order later,
// on the device.
struct HeapFrame {
  struct Place {
    int rank = -1;    // -1 if the heap is missing
    int spectra = 0;  // that the heap holds
  };
  HeapPool::Memory memory;    // may be null if the frame has no heap; null if it was shed
  std::vector<Place> places;  // [beam][sub-band]
  Index spectra = 0;          // of its longest heap
  bool shed = false;          // its samples were thrown away, because the pool had run out
};

// An observation that arrives as frames of heaps. The receiver's thread calls add() and end(), which never
// wait for the search. The search's thread calls the methods of Feed.
class HeapFeed final : public Feed {
 public:
  // `timestamp` is that of the first frame. The pool must outlive the feed's frames, which close() gives
  // back.
  HeapFeed(const std::string& name, const SpeadLayout& layout, Index timestamp, HeapPool& pool);

  // Appends the next frame. Frames come in order of time, and a lost or shed frame is added too. Returns
  // false if the search has given up.
  bool add(HeapFrame frame);
  // Says that no more frames will come, and why.
  void end(EndReport report);

  HeapShape heaps() const override { return layout_.heap; }
  Reach await(Index end) override;
  Delivery read(Index beam, Region region, Rows out, ThreadPool& pool) override;
  void release(Index spectrum) override;
  std::optional<Range> skip_shed() override;
  void cancel() override;

  double bytes_to_hold(Index lookahead) const override { return pool_.bytes_for(lookahead); }
  void hold(Index lookahead) override { pool_.reserve(lookahead); }
  EndReport end_report() override;
  void close(const std::string& error) override;
  double backlog_s() const override;

 private:
  struct Stored {
    HeapFrame frame;
    Instant arrived;
  };

  // The frame of that index from the observation's start, or null if it has no samples. It stays valid until
  // the reader releases it.
  const HeapFrame* frame_at(Index index) const;

  SpeadLayout layout_;
  HeapPool& pool_;

  mutable std::mutex mutex_;
  std::condition_variable arrived_;
  std::map<Index, Stored> frames_;  // by index; only those that have samples
  std::deque<Range> shed_;          // shed spectra that the reader has not skipped yet
  Index frame_count_ = 0;           // the frames added so far
  Index reach_ = 0;                 // the end of their spectra
  Index awaited_ = 0;               // the end of the spectra that await() last returned
  std::optional<EndReport> report_;
  bool cancelled_ = false;
};

}  // namespace beamsift::io
