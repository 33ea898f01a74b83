#pragma once

#include <span>
#include <vector>

#include "pipeline/buffer/multibeam_buffer.hpp"
#include "pipeline/core/gap_list.hpp"
#include "pipeline/graph/search.hpp"

namespace beamsift {

// The reading stage for files: fills the buffer a stripe at a time, tile after tile.
class BlockReader {
 public:
  // A null source is a beam with no data.
  BlockReader(const Search& search, const MemoryPlan& memory, std::span<Source* const> sources,
              MultibeamBuffer& buffer, ThreadPool& pool, GapList& gaps);

  bool done() const { return tile_ == memory_.tiles; }
  // The buffer's times that the next stripe will fill.
  Range next_times() const;
  // Reads that stripe, for which the buffer must have room, and returns the blocks that it completes.
  std::vector<Block> read_stripe();
  // Records all that no returned block covers as not searched.
  void abandon(const std::string& reason);

 private:
  Range next_spectra() const;
  Range window(Index index) const;
  std::vector<Gap> read_beam(Index beam, Region region);

  const Search& search_;
  const MemoryPlan& memory_;
  std::span<Source* const> sources_;
  MultibeamBuffer& buffer_;
  ThreadPool& pool_;
  GapList& gaps_;
  Index tile_ = 0;
  Index stripe_ = 0;
  Index window_ = 0;
  std::vector<std::vector<Region>> missing_;  // per beam, in the windows still to come
};

}  // namespace beamsift
