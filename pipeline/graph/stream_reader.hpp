#pragma once

#include <vector>

#include "pipeline/core/gap_list.hpp"
#include "pipeline/graph/search.hpp"

namespace beamsift {

// The reading stage for one unbroken stretch of a stream. The stream holds a window of the whole band,
// which passes through the buffer a tile to a stripe.
class StreamReader {
 public:
  // The stretch starts at spectrum `first`. Blocks count from there, and gaps from the stream's start.
  StreamReader(const Search& search, const MemoryPlan& memory, Stream& stream, Index first,
               MultibeamBuffer& buffer, ThreadPool& pool, GapList& gaps);

  // Waits for the next stripe's samples. False if the stretch has no more.
  bool await_stripe();
  // The buffer's times that it will fill.
  Range next_times() const;
  // Reads it, for which the buffer must have room, and returns its blocks.
  std::vector<Block> read_stripe();
  // The end of the spectra that blocks have covered, from the stream's start.
  Index covered() const { return first_ + spectra_.end; }

 private:
  Index tile() const { return stripe_ % memory_.tiles; }
  Index window() const { return stripe_ / memory_.tiles; }

  const Search& search_;
  const MemoryPlan& memory_;
  Stream& stream_;
  Index first_;
  MultibeamBuffer& buffer_;
  ThreadPool& pool_;
  GapList& gaps_;
  Index stripe_ = 0;
  Range spectra_;
  Instant arrived_;
};

}  // namespace beamsift
