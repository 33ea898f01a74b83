#pragma once

// Reads recorded beams at the pace of a live observation, for the TCP and SPEAD senders.

#include <atomic>
#include <vector>

#include "pipeline/core/stream.hpp"

namespace beamsift::io {

// The beams of one observation, and the clock by which they are sent. Several threads may use it at once.
class Replay {
 public:
  // `speed` is a multiple of real time, and may be infinite. The clock starts at once. Each beam is its
  // source's spectra, `repeats` times in a row. The sources, one for each beam, and the pool must outlive the
  // replay. Throws InputError if beams of unequal length are to be repeated, as they would drift apart.
  Replay(std::vector<Source*> sources, double speed, Index repeats, ThreadPool& pool);

  Index beams() const { return std::ssize(sources_); }
  const Header& header(Index beam = 0) const { return headers_[beam]; }
  const std::vector<Source*>& sources() const { return sources_; }
  // The spectra of the longest beam.
  Index longest() const;
  double speed() const { return speed_; }
  ThreadPool& pool() const { return pool_; }

  // Reads the whole band of those `spectra` that the beam has, as [spectrum][channel], and resizes `out` to
  // fit. Samples that cannot be read become zeros, which the receiving search masks as a run of equal
  // samples.
  void read(Index beam, Range spectra, std::vector<std::byte>& out);
  // Whether any read has met a gap, or the damaged end of a file.
  bool damaged() const { return damaged_; }
  // Sleeps until that many spectra would have been observed, at the replay's speed.
  void await(double spectra) const;

 private:
  // Reads spectra that lie within the source.
  void read_once(Source& source, Range spectra, Rows rows);

  std::vector<Source*> sources_;
  std::vector<Header> headers_;  // with the repeats in their length
  double speed_;
  ThreadPool& pool_;
  Instant start_ = time_now();
  std::atomic<bool> damaged_ = false;
};

}  // namespace beamsift::io
