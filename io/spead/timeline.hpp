#pragma once

// Collects one observation's heaps into frames, and decides when a missing heap is lost.
// io/spead/receiver.hpp lists the stages of a SPEAD input.

#include <deque>

#include "io/spead/dating.hpp"
#include "io/spead/deferred_copies.hpp"
#include "io/spead/heap_assembler.hpp"
#include "io/spead/heap_feed.hpp"

namespace beamsift::io {

// A new time is believed once this many heaps have come for it, so that a few stray packets start no
// observation. The value is a judgement: a higher one resists more strays, and needs more heaps to start.
constexpr Index kHeapQuorum = 16;

// What the stages of one SPEAD input share. It outlives them all. Only the receiver's thread uses it, except
// for the pool, the copies and the name.
struct SpeadContext {
  std::string name;
  SpeadSettings settings;
  FeedHandler began;  // is given each new observation
  // The machine's clock and the log, which tests replace.
  std::function<double(Instant)> mjd_at = machine_mjd;
  std::function<void(const std::string&)> warn = [](const std::string&) {};
  HeapPool pool{settings};
  DeferredCopies copies;  // into frames that are still open
  PacketTraffic traffic;
  // Packets that the socket dropped, and that no missing heap has been attributed to yet.
  Index unexplained_overflow = 0;
};

// Places one observation's heaps by their timestamps. Frames are indexed from the observation's start.
//
// A frame is open from its first heap until it is whole, or until later heaps have come and it has had none
// for `wait_s`. It is then closed: it goes to the feed, and the heaps that it lacks are counted as lost. When
// the pool runs out, new frames are shed until most of the pool is free again.
//
// The feed is made and passed to `context.began` when the first frame closes. Only the receiver's thread uses
// a timeline.
class Timeline {
 public:
  // The observation starts at `timestamp`, which counts from `epoch_mjd` whatever the layout says.
  Timeline(SpeadContext& context, Index timestamp, double epoch_mjd)
      : context_(context), epoch_mjd_(epoch_mjd), origin_(timestamp), newest_(layout().heaps_per_frame()) {}

  // Has `context.copies` copy the heap into its frame. If the heap does not belong in an open or a new frame,
  // returns why.
  std::optional<Drop> place(const Heap& heap, Instant now);
  // Whether a heap that place() refused may come from a sender whose clock has jumped. It does not if no heap
  // of its beam and sub-band was ever placed, or if its sender is advancing and only lags.
  bool may_have_jumped(const Heap& heap) const;
  // The seconds of data that have come since the search gave up on this observation.
  double abandoned_s() const { return static_cast<double>(abandoned_) * layout().heap_s(); }
  // Closes the oldest frames, as far as they are whole or have waited long enough.
  void close_overdue(Instant now);
  // Continues at a later timestamp, and counts the frames in between as lost. Returns false, and does
  // nothing, if the timestamp is off the frames' step, is not beyond the newest frame, or is more than
  // `limit_s` ahead.
  bool skip_to(Index timestamp, double limit_s);
  // Closes all frames and ends the feed. The report gets the traffic since the counts were `before`. At least
  // one heap must have been placed.
  void end(Feed::EndReport report, const PacketTraffic& before);

 private:
  struct OpenFrame {
    HeapFrame frame;
    std::vector<int> ranks;  // the rank that each beam's next heap gets
    Index heaps = 0;
    Instant heard;  // when its last heap came
  };

  struct NewestHeap {
    Index timestamp = -1;
    bool cut_short = false;  // it had fewer spectra than the layout says
  };

  Index number_of(const Heap& heap) const { return heap.beam * layout().sub_bands() + heap.sub_band; }
  const SpeadLayout& layout() const { return context_.settings.layout; }
  Index frames_begun() const { return closed_ + std::ssize(open_); }
  OpenFrame make_frame(Instant now);
  void close_oldest();

  SpeadContext& context_;
  double epoch_mjd_;
  // The timestamp of frame 0. It moves back for an earlier heap, until the first frame closes.
  Index origin_;
  std::vector<NewestHeap> newest_;  // [beam][sub-band]
  Index closed_ = 0;                // the count of closed frames, and so the index of open_.front()
  Index abandoned_ = 0;             // frames closed since the search gave up
  std::deque<OpenFrame> open_;
  Index open_heaps_ = 0;  // in all open frames
  // Which heaps the last closed frames had, the newest frame first. This tells a duplicate from a late heap.
  std::deque<std::vector<bool>> recent_;
  Index packets_per_heap_ = 1;
  bool shedding_ = false;
  std::shared_ptr<HeapFeed> feed_;
};

}  // namespace beamsift::io
