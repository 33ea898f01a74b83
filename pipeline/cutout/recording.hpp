#pragma once

// Keeps a stream's recent past in host memory, for cut-outs. A candidate is found a whole dispersion delay or
// drift window after its first samples arrived, and by then the stream has released them.

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "pipeline/core/stream.hpp"
#include "pipeline/cutout/slab_store.hpp"

namespace beamsift {

// A copy of the recent samples of all beams of one stream. When the room runs out it gives up its oldest
// samples, even those that a view wants, so it never holds up a search. Every call is safe from any thread.
// It must be owned by a shared_ptr, because its views keep it alive.
class Recording : public std::enable_shared_from_this<Recording> {
 public:
  // `beams` and the store must agree in channels and sample type. The recording keeps the `lookback` spectra
  // before the point up to which all candidates have been logged, and everything after that point.
  Recording(std::vector<Header> beams, Index lookback, std::shared_ptr<SlabStore> store);

  // Copies what Stream::read() has just written to `samples`, and puts heaps in order as it does so.
  void add(Index beam, Region region, Rows samples, const Stream::Delivery& delivery, HeapShape heaps);
  // Notes that the search has sifted that many more seconds of data. `written` says that all their candidates
  // are in the log, and only then are older samples let go.
  void advance(double seconds, bool written);
  // Notes that the search starts afresh at this spectrum, after the stream has shed data.
  void restart_at(Index spectrum);
  // The first spectrum that has not been sifted.
  Index sifted() const;

  // One beam as a Source. Its reads return gaps for samples that are not held; those gaps have no reason, and
  // may be empty or reach beyond the region. While the view lives, spectra from `first` on are kept if there
  // is room.
  std::shared_ptr<Source> view(Index beam, Index first);

 private:
  class View;
  // The unit of allocation: `slab_spectra_` spectra of the whole band, as [spectrum][channel].
  struct Slab {
    std::shared_ptr<std::byte[]> samples;  // null if there was no room
    std::vector<Region> missing;
  };
  struct BeamSlabs {
    Header header;
    std::mutex mutex;
    std::map<Index, Slab> slabs;  // by their number from the start of the stream
    Index end = 0;                // of the spectra that have been added
  };

  Range spectra_of(Index slab) const { return Range{slab, slab + 1}.scaled(slab_spectra_); }
  // The first spectrum that the look-back or a view still needs.
  Index kept_from() const;
  std::shared_ptr<std::byte[]> take_memory(BeamSlabs& held, Index needed_from);
  std::vector<Gap> read(BeamSlabs& held, Region region, Rows out) const;

  Index sample_bytes_;
  Index row_bytes_;
  Index slab_spectra_;
  Index lookback_;
  std::shared_ptr<SlabStore> store_;
  std::deque<BeamSlabs> beams_;

  mutable std::mutex mutex_;     // guards the members below; may be taken while a beam's mutex is held
  double sifted_ = 0;            // in spectra
  Index released_ = 0;           // only views still need the spectra before this one
  std::multiset<Index> viewed_;  // the first spectrum of each living view
};

// Copies all that is read from a stream to a recording. Both must outlive it.
class RecordedStream final : public StreamTap {
 public:
  RecordedStream(Stream& stream, Recording& recording) : StreamTap(stream), recording_(recording) {}

  Delivery read(Index beam, Region region, Rows out, ThreadPool& pool) override;
  std::optional<Range> skip_shed() override;

 private:
  Recording& recording_;
};

}  // namespace beamsift
