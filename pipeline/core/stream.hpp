#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "pipeline/core/source.hpp"

namespace beamsift {

using Instant = std::chrono::steady_clock::time_point;

inline Instant time_now() { return std::chrono::steady_clock::now(); }
inline double seconds_between(Instant from, Instant to) {
  return std::chrono::duration<double>(to - from).count();
}

// A heap is a piece of one beam that travels alone, as [spectrum][channel]. Heaps tile the beam from its
// first sample. All zeros stands for data that do not come in heaps.
struct HeapShape {
  Index spectra = 0;
  Index channels = 0;

  explicit operator bool() const { return spectra > 0; }
};

// Simultaneous beams that arrive in order of time, for a time that nobody knows. One thread reads it.
class Stream {
 public:
  struct Reach {
    Index spectra = 0;
    bool ended = false;  // the stream has no more than that
    Instant arrived;
  };
  struct Delivery {
    std::vector<Gap> gaps;
    // For each heap that the region touches, [time][sub-band]: where its part starts, counted in rows of
    // one heap, or -1 if it is missing.
    std::vector<Index> heap_starts;
  };

  virtual ~Stream() = default;

  virtual Index beams() const = 0;
  virtual HeapShape heaps() const { return {}; }

  // Waits for the spectra before `end`. They reach less far if the stream ends or sheds data first.
  virtual Reach await(Index end) = 0;
  // Writes a region that has been awaited to `out`. If the data come in heaps, the region is whole
  // sub-bands, and `out` gets the heaps' parts one after another, in the order of their arrival.
  virtual Delivery read(Index beam, Region region, Rows out, ThreadPool& pool) = 0;
  // Nothing before this spectrum will be read again.
  virtual void release(Index spectrum) = 0;
  // After await() has fallen short: waits for data to resume or end, and returns the spectra that were
  // shed. Empty at the end.
  virtual std::optional<Range> skip_shed() { return std::nullopt; }
  // From any thread: ends every wait, now and later.
  virtual void cancel() = 0;
};

// Passes everything on to another stream.
class StreamTap : public Stream {
 public:
  explicit StreamTap(Stream& stream) : stream_(stream) {}

  Index beams() const override { return stream_.beams(); }
  HeapShape heaps() const override { return stream_.heaps(); }
  Reach await(Index end) override { return stream_.await(end); }
  Delivery read(Index beam, Region region, Rows out, ThreadPool& pool) override {
    return stream_.read(beam, region, out, pool);
  }
  void release(Index spectrum) override { stream_.release(spectrum); }
  std::optional<Range> skip_shed() override { return stream_.skip_shed(); }
  void cancel() override { stream_.cancel(); }

 private:
  Stream& stream_;
};

// Whether an input in the logs is a stream, and not a file.
inline bool names_stream(const std::string& input) {
  return input == "stdin" || input.starts_with("tcp://") || input.starts_with("spead://");
}

}  // namespace beamsift
