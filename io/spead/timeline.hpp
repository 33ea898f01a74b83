#pragma once

#include <deque>

#include "io/spead/dating.hpp"
#include "io/spead/heap_assembler.hpp"
#include "io/spead/heap_feed.hpp"

namespace beamsift::io {

// The heaps that make a timestamp believable.
constexpr Index kHeapQuorum = 16;

// What the parts of one SPEAD input share.
struct SpeadContext {
  std::string name;
  SpeadSettings settings;
  FeedHandler began;
  std::function<double(Instant)> mjd_at = machine_mjd;
  std::function<void(const std::string&)> warn = [](const std::string&) {};
  HeapPool pool{settings};
  PacketTraffic traffic;
  // Packets that the socket dropped, and that no missing heap has been put down to yet.
  Index unexplained_overflow = 0;
};

// One observation's heaps, placed by their timestamps. A frame is open from its first heap until it is whole,
// or later ones have come and it has had none for the index to wait. Then it goes to the feed, and what it
// lacks is lost. When the pool runs out, frames are shed until most of it is free again.
class Timeline {
 public:
  // Its timestamps count from `epoch_mjd`, whatever the layout says.
  Timeline(SpeadContext& context, Index timestamp, double epoch_mjd)
      : context_(context), epoch_mjd_(epoch_mjd), origin_(timestamp), newest_(layout().heaps_at_once()) {}

  // Returns why not, if the heap has no place.
  std::optional<Drop> place(const Heap& heap, Instant now);
  // Whether a heap that has no place may be from a sender that has jumped. It is not if its beam and sub-band
  // have never had a place, or are only behind.
  bool may_have_jumped(const Heap& heap) const;
  // The seconds of data since its search gave up.
  double abandoned_s() const { return static_cast<double>(abandoned_) * layout().heap_s(); }
  void close_overdue(Instant now);
  // Goes on at a timestamp that is at most `limit_s` ahead, with all between lost. False if it is no such
  // one.
  bool skip_to(Index timestamp, double limit_s);
  void end(Feed::Ending report, const PacketTraffic& before);

 private:
  struct OpenFrame {
    HeapFrame frame;
    std::vector<int> ranks;  // each beam's next
    Index heaps = 0;
    Instant heard;
  };

  struct NewestHeap {
    Index timestamp = -1;
    bool cut_short = false;
  };

  Index number_of(const Heap& heap) const { return heap.beam * layout().sub_bands() + heap.sub_band; }
  const SpeadLayout& layout() const { return context_.settings.layout; }
  Index frames_begun() const { return closed_ + std::ssize(open_); }
  OpenFrame make_frame(Instant now);
  void close_oldest();

  SpeadContext& context_;
  double epoch_mjd_;
  Index origin_;                    // it moves back for an earlier heap, until the first frame closes
  std::vector<NewestHeap> newest_;  // [beam][sub-band]
  Index closed_ = 0;
  Index abandoned_ = 0;
  std::deque<OpenFrame> open_;
  Index open_heaps_ = 0;
  std::deque<std::vector<bool>> recent_;  // which heaps the last closed frames had, the newest first
  Index packets_per_heap_ = 1;
  bool shedding_ = false;
  std::shared_ptr<HeapFeed> feed_;
};

}  // namespace beamsift::io
