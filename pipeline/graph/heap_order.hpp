#pragma once

#include "pipeline/graph/search.hpp"

namespace beamsift {

// Puts a block's heaps in place, from the buffer's pages into the end of the calibrating queue's memory.
class HeapOrder {
 public:
  // With no queue it only counts its memory.
  HeapOrder(const Header& header, const MemoryPlan& memory, DeviceQueue* queue);

  Index bytes() const { return bytes_; }
  // Points the rows at the ordered samples, which are good until the next call.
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
