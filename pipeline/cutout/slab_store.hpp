#pragma once

// The memory in which a Recording keeps a stream's samples.

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "pipeline/core/header.hpp"
#include "pipeline/core/mapped_memory.hpp"

namespace beamsift {

// The bytes that all recordings together may still allocate. Each subtracts what it takes, and adds it back.
using RecordingRoom = std::shared_ptr<std::atomic<Index>>;

// Gives out slabs, each for some spectra of the whole band of one beam. A slab is from the store's own stock,
// or else is mapped within the room and unmapped after use. Any thread may call any method. The store must be
// owned by a shared_ptr, because the slabs of its stock keep it alive.
class SlabStore : public std::enable_shared_from_this<SlabStore> {
 public:
  using Slab = std::shared_ptr<std::byte[]>;

  // For that many beams with this header's channels and sample type. It starts with no stock.
  SlabStore(const Header& header, Index beams, RecordingRoom room);

  Index slab_spectra() const { return slab_spectra_; }
  // Adds a stock for that many spectra of every beam, as far as `most_bytes` and the room allow. Its memory
  // is resident from now on, and stays taken from the room for as long as the store lives.
  void stock_up(Index spectra, Index most_bytes);
  // Returns null if the stock and the room are used up. A slab may still hold what it held before.
  Slab take();

 private:
  Slab take_from_room();

  Index beams_;
  Index slab_bytes_;
  Index slab_spectra_;
  RecordingRoom room_;
  BlockMapper mapper_;
  std::mutex mutex_;
  std::vector<Slab> stock_;  // the slabs that are not in use
};

}  // namespace beamsift
