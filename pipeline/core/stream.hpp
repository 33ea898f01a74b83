#pragma once

// The interface to live data, which arrive in order of time. source.hpp has the one for files.

#include <optional>
#include <vector>

#include "pipeline/core/source.hpp"
#include "pipeline/core/stopwatch.hpp"

namespace beamsift {

// The size of a heap, which is SPEAD's unit of data: some spectra of one sub-band of one beam, as
// [spectrum][channel]. Heaps cover a beam in a regular grid from its first sample, and may arrive in any
// order. A shape of zeros converts to false, and stands for data that do not come in heaps.
struct HeapShape {
  Index spectra = 0;
  Index channels = 0;

  explicit operator bool() const { return spectra > 0; }
};

// Simultaneous beams that arrive in order of time, and whose length is not known in advance. Spectra count
// from the start of the stream. One thread reads it, by repeating await(), read() for each beam, and
// release().
//
// A stream whose reader falls behind may shed data, which means to drop whole spectra. await() then falls
// short, and the reader calls skip_shed() and starts afresh after the shed spectra.
class Stream {
 public:
  // How far the data go.
  struct Reach {
    Index spectra = 0;   // the spectra before this one can be read
    bool ended = false;  // the stream has no more spectra than that
    Instant arrived;     // when the awaited data came; latency is measured from here
  };
  // What read() found. `gaps` are the parts of the region that have no data.
  struct Delivery {
    std::vector<Gap> gaps;
    // For each heap that the region touches, as [time][sub-band]: where the heap's part of the region starts
    // in the output, or -1 if the heap is missing. The unit is one spectrum of one heap. Empty without heaps.
    std::vector<Index> heap_starts;
  };

  virtual ~Stream() = default;

  virtual Index beams() const = 0;
  virtual HeapShape heaps() const { return {}; }

  // Waits for the spectra before `end`. The result falls short of `end` if the stream ends or sheds data
  // first.
  virtual Reach await(Index end) = 0;
  // Writes one beam's `region`, which must have been awaited and not released, to `out`. Without heaps the
  // layout is that of Source::read(). With heaps the region must be whole sub-bands, and `out` gets the
  // heaps' parts one after another, in the order of their arrival, for the device to put in order.
  virtual Delivery read(Index beam, Region region, Rows out, ThreadPool& pool) = 0;
  // Promises that nothing before this spectrum will be read again, so the stream may reuse that memory.
  virtual void release(Index spectrum) = 0;
  // To be called after await() has fallen short. Waits for the data to resume, and returns the spectra that
  // were shed. Returns nothing if the stream has ended.
  virtual std::optional<Range> skip_shed() { return std::nullopt; }
  // Ends the current wait and all later ones. Any thread may call it.
  virtual void cancel() = 0;
};

// Passes every call on to another stream, which must outlive it. A subclass overrides the calls that it wants
// to watch or change.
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

// The name that the logs give to samples in a caller's memory. The beam's index follows it.
constexpr const char* kArrayScheme = "array://";

// Whether the name of an input, as the logs give it, is that of a stream and not of a file. An array counts
// as a stream, since it cannot be opened again either.
inline bool names_stream(const std::string& input) {
  return input == "stdin" || input.starts_with("tcp://") || input.starts_with("spead://") ||
         input.starts_with(kArrayScheme);
}

}  // namespace beamsift
