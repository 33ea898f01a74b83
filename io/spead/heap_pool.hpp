#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "io/input_settings.hpp"

namespace beamsift::io {

// The memory that one input's heaps land in. A frame is the heaps of all beams and sub-bands that share a
// timestamp, and is the unit that is waited for, shed and freed. Safe from any thread.
class HeapPool {
 public:
  struct Return {
    HeapPool* pool;
    void operator()(std::byte* memory) const;
  };
  using Memory = std::unique_ptr<std::byte, Return>;

  // It is empty until reserve().
  explicit HeapPool(const SpeadSettings& settings);

  // How far a heap may be ahead of all before it, and how many frames may be waited for at once.
  Index frames_ahead() const { return frames_ahead_; }
  Index open_frames() const { return std::max(spare_frames_ / 2, frames_ahead_ + 2); }

  // For a reader that needs `lookahead` spectra at once. The pool never shrinks.
  double bytes_for(Index lookahead) const;
  void reserve(Index lookahead);

  // Null if none is free.
  Memory take();
  bool mostly_free() const;

 private:
  Index frames_for(Index lookahead) const;

  Index frame_bytes_;
  Index frame_spectra_;
  Index frames_ahead_;
  Index spare_frames_;
  mutable std::mutex mutex_;
  std::vector<std::vector<std::byte>> frames_;
  std::vector<std::byte*> free_;
};

}  // namespace beamsift::io
