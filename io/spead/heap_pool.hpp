#pragma once

// The memory in which a SPEAD input's heaps wait for the search. It is allocated before any packet comes, so
// that the receiver never waits for an allocation.

#include <memory>
#include <mutex>
#include <vector>

#include "io/input_settings.hpp"

namespace beamsift::io {

// A pool of equal buffers, each for one frame. A frame is the heaps of all beams and sub-bands that share a
// timestamp, and is the unit that is waited for, shed and freed. Any thread may call any method.
class HeapPool {
 public:
  struct Return {
    HeapPool* pool;
    void operator()(std::byte* memory) const;
  };
  // One frame's buffer, which goes back to the pool when this is destroyed. The pool must outlive it.
  using Memory = std::unique_ptr<std::byte, Return>;

  // The pool has no memory until reserve() is called.
  explicit HeapPool(const SpeadSettings& settings);

  // A heap's place in time is believed if it is less than this many frames beyond the newest frame.
  Index frames_ahead() const { return frames_ahead_; }
  // How many frames may wait for missing heaps at once. That is half of the spare frames, so that the rest
  // can wait for the search, but always more than frames_ahead().
  Index open_frames() const { return std::max(spare_frames_ / 2, frames_ahead_ + 2); }

  // The size of the pool for a reader that needs `lookahead` spectra at once.
  double bytes_for(Index lookahead) const;
  // Grows the pool to that size. It never shrinks.
  void reserve(Index lookahead);

  // Returns null if no buffer is free. A buffer still holds whatever it held before.
  Memory take();
  // Whether three quarters of the buffers are free, which ends shedding. Every return from shedding starts
  // the search afresh, so a high share makes few long gaps instead of many short ones. The share is a
  // judgement.
  bool mostly_free() const;

 private:
  Index frames_for(Index lookahead) const;

  Index frame_bytes_;
  Index frame_spectra_;
  Index frames_ahead_;
  Index spare_frames_;  // beyond those that the reader needs
  mutable std::mutex mutex_;
  std::vector<std::vector<std::byte>> frames_;
  std::vector<std::byte*> free_;
};

}  // namespace beamsift::io
