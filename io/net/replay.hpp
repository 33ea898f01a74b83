#pragma once

#include <atomic>
#include <vector>

#include "pipeline/core/stream.hpp"

namespace beamsift::io {

// The beams of one observation, to be sent at some speed. Safe from several threads, for different beams.
class Replay {
 public:
  // `speed` is a multiple of real time, and may be infinite. The clock starts now.
  Replay(std::vector<Source*> sources, double speed, ThreadPool& pool)
      : sources_(std::move(sources)), speed_(speed), pool_(pool) {}

  Index beams() const { return std::ssize(sources_); }
  const Header& header(Index beam = 0) const { return sources_[beam]->header(); }
  const std::vector<Source*>& sources() const { return sources_; }
  Index longest() const;
  double speed() const { return speed_; }
  ThreadPool& pool() const { return pool_; }

  // The whole band of those spectra that the beam has. What cannot be read is zeros, which no search uses.
  void read(Index beam, Range spectra, std::vector<std::byte>& out);
  bool damaged() const { return damaged_; }
  // Waits until that many spectra are due.
  void await(double spectra) const;

 private:
  std::vector<Source*> sources_;
  double speed_;
  ThreadPool& pool_;
  Instant start_ = time_now();
  std::atomic<bool> damaged_ = false;
};

}  // namespace beamsift::io
