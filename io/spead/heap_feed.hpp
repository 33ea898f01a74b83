#pragma once

#include <condition_variable>
#include <deque>
#include <map>

#include "io/net/feed.hpp"
#include "io/spead/heap_pool.hpp"

namespace beamsift::io {

// Each beam's heaps lie in its share of the memory in the order of their arrival.
struct HeapFrame {
  struct Place {
    int rank = -1;  // -1 if the heap is missing
    int spectra = 0;
  };
  HeapPool::Memory memory;    // null if it has no heap, or was shed
  std::vector<Place> places;  // [beam][sub-band]
  Index spectra = 0;          // of its longest heap
  bool shed = false;
};

// An observation that arrives as frames of heaps. Its writer never waits.
class HeapFeed final : public Feed {
 public:
  // The pool must outlive the feed's frames, which close() returns.
  HeapFeed(const std::string& name, const SpeadLayout& layout, Index timestamp, HeapPool& pool);

  // The writing side. Frames come in order of index, with none left out.
  // False if its reader has given up.
  bool add(HeapFrame frame);
  void end(Ending report);

  HeapShape heaps() const override { return layout_.heap; }
  Reach await(Index end) override;
  Delivery read(Index beam, Region region, Rows out, ThreadPool& pool) override;
  void release(Index spectrum) override;
  std::optional<Range> skip_shed() override;
  void cancel() override;

  double bytes_to_hold(Index lookahead) const override { return pool_.bytes_for(lookahead); }
  void hold(Index lookahead) override { pool_.reserve(lookahead); }
  Ending ending() override;
  void close(const std::string& error) override;
  double backlog_s() const override;

 private:
  struct Stored {
    HeapFrame frame;
    Instant arrived;
  };

  const HeapFrame* frame_at(Index index) const;

  SpeadLayout layout_;
  HeapPool& pool_;

  mutable std::mutex mutex_;
  std::condition_variable arrived_;
  std::map<Index, Stored> frames_;  // by index; those that have samples
  std::deque<Range> shed_;          // spectra that the reader has not skipped
  Index frame_count_ = 0;
  Index reach_ = 0;
  Index awaited_ = 0;
  std::optional<Ending> report_;
  bool cancelled_ = false;
};

}  // namespace beamsift::io
