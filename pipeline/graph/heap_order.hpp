#pragma once

#include "pipeline/graph/search.hpp"

namespace beamsift {

// A SPEAD stream's heaps reach the buffer in the order of their arrival. This copies a block's heaps into
// order, so that a search sees plain spectra. The copy lies in the calibrating queue's memory, after the
// search's own arrays (see MemoryPlan).
class HeapOrder {
 public:
  // `queue` is the calibrating queue. If it is null, the object only works out bytes().
  HeapOrder(const Header& header, const MemoryPlan& memory, DeviceQueue* queue);

  Index bytes() const { return bytes_; }
  // Queues the copy, and points `samples.rows` at it. The copy is valid until the next call. A lost heap is
  // filled with kMissingByte.
  void apply(const Block& block, BlockSamples& samples);

 private:
  DeviceQueue* queue_;
  HeapShape shape_;
  Index sample_bytes_;
  Index page_bytes_;
  std::byte* pages_;
  Index* index_;
  Index bytes_;
};

}  // namespace beamsift
