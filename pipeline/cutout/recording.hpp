#pragma once

// A stream's recent past, for cut-outs. A line comes a whole sweep or window after its first samples, which
// have left the feed by then.

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "pipeline/core/stream.hpp"

namespace beamsift {

// The bytes that all recordings may still take.
using RecordingRoom = std::shared_ptr<std::atomic<Index>>;

// Safe from any thread. Without room it gives up its oldest samples, so it never holds up a search.
class Recording : public std::enable_shared_from_this<Recording> {
 public:
  // It keeps `lookback` spectra behind those whose lines have been written.
  Recording(std::vector<Header> beams, Index lookback, RecordingRoom room);

  // Takes what Stream::read gave.
  void add(Index beam, Region region, Rows samples, const Stream::Delivery& delivery, HeapShape heaps);
  // The search has sifted that much more. `written` says that no line is still on its way to the log.
  void advance(double seconds, bool written);
  // The search starts afresh there.
  void restart_at(Index spectrum);
  // The end of the spectra that have been sifted.
  Index sifted() const;

  // One beam, with gaps for what it no longer has. While this lives, spectra from `first` on are kept.
  std::shared_ptr<Source> view(Index beam, Index first);

 private:
  class View;
  // Some spectra of the whole band.
  struct Slab {
    std::shared_ptr<std::byte[]> samples;  // null if there was no room
    std::vector<Region> missing;
  };
  struct Reel {
    Header header;
    std::mutex mutex;
    std::map<Index, Slab> slabs;
    Index end = 0;
  };

  Range spectra_of(Index slab) const { return Range{slab, slab + 1}.scaled(slab_spectra_); }
  Index kept_from() const;
  std::shared_ptr<std::byte[]> take_memory(Reel& reel, Index needed_from);
  std::vector<Gap> read(Reel& reel, Region region, Rows out) const;

  Index sample_bytes_;
  Index row_bytes_;
  Index slab_spectra_;
  Index lookback_;
  RecordingRoom room_;
  std::deque<Reel> reels_;

  mutable std::mutex mutex_;
  double sifted_ = 0;
  Index released_ = 0;
  std::multiset<Index> viewed_;
};

// Copies all that is read from a stream to a recording.
class RecordedStream final : public StreamTap {
 public:
  RecordedStream(Stream& stream, Recording& recording) : StreamTap(stream), recording_(recording) {}

  Delivery read(Index beam, Region region, Rows out, ThreadPool& pool) override;
  std::optional<Range> skip_shed() override;

 private:
  Recording& recording_;
};

}  // namespace beamsift
