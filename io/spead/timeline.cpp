#include "io/spead/timeline.hpp"

namespace beamsift::io {

Timeline::OpenFrame Timeline::make_frame(Instant now) {
  OpenFrame open{.ranks = std::vector<int>(layout().beams), .heard = now};
  open.frame.places.resize(layout().heaps_per_frame());
  if (!shedding_ || context_.pool.mostly_free()) open.frame.memory = context_.pool.take();
  shedding_ = open.frame.shed = !open.frame.memory;
  return open;
}

std::optional<Drop> Timeline::place(const Heap& heap, Instant now) {
  const HeapPool& pool = context_.pool;
  const Index step = layout().timestamp_step;
  const Index number = number_of(heap);
  Index index = floor_div(heap.timestamp - origin_, step);
  if (origin_ + index * step != heap.timestamp || index < -pool.frames_ahead() ||
      index >= frames_begun() + pool.frames_ahead())
    return Drop::stray;
  for (; index < 0 && closed_ == 0 && frames_begun() < pool.open_frames(); ++index, origin_ -= step)
    open_.push_front(make_frame(now));
  if (index < closed_) {
    const Index age = closed_ - 1 - index;
    return age < std::ssize(recent_) && recent_[age][number] ? Drop::duplicate : Drop::late;
  }
  while (index >= frames_begun()) {
    if (std::ssize(open_) >= pool.open_frames()) close_oldest();
    open_.push_back(make_frame(now));
  }

  OpenFrame& open = open_[index - closed_];
  HeapFrame& frame = open.frame;
  HeapFrame::Place& place = frame.places[number];
  if (place.rank >= 0) return Drop::duplicate;
  place = {open.ranks[heap.beam]++, static_cast<int>(std::ssize(heap.samples) / layout().row_bytes())};
  if (frame.memory) {
    context_.copies.copy(heap.samples, frame.memory.get() + (heap.beam * layout().sub_bands() + place.rank) *
                                                                layout().heap_bytes());
  }
  frame.spectra = std::max<Index>(frame.spectra, place.spectra);
  open.heard = now;
  ++open.heaps;
  ++open_heaps_;
  packets_per_heap_ = heap.packets;
  // Only the last heap of a sub-band may be short, so a short heap is counted once a later one is known.
  const bool cut_short = place.spectra < layout().heap.spectra;
  NewestHeap& newest = newest_[number];
  const bool later = heap.timestamp > newest.timestamp;
  if (later ? newest.cut_short : cut_short) ++context_.traffic.heaps_lost[Loss::cut_short];
  if (later) newest = {heap.timestamp, cut_short};
  // Frame 0 is not closed here even if it is whole, since a still earlier frame may yet come.
  while (closed_ > 0 && !open_.empty() && open_.front().heaps == layout().heaps_per_frame()) close_oldest();
  return std::nullopt;
}

bool Timeline::may_have_jumped(const Heap& heap) const {
  const Index newest = newest_[number_of(heap)].timestamp;
  return newest >= 0 &&
         (heap.timestamp <= newest || heap.timestamp >= origin_ + closed_ * layout().timestamp_step);
}

void Timeline::close_overdue(Instant now) {
  const Index all = layout().heaps_per_frame();
  while (!open_.empty()) {
    const OpenFrame& oldest = open_.front();
    const bool waited = seconds_between(oldest.heard, now) >= context_.settings.wait_s;
    // Silence alone proves no loss, as the whole stream may have paused. Enough later heaps must have come
    // too.
    const bool overtaken = open_heaps_ - oldest.heaps >= std::clamp<Index>(all, 2, kHeapQuorum);
    if (oldest.heaps == all ? closed_ == 0 && !waited : !(waited && overtaken)) return;
    close_oldest();
  }
}

void Timeline::close_oldest() {
  context_.copies.finish_all();
  OpenFrame open = std::move(open_.front());
  open_.pop_front();
  open_heaps_ -= open.heaps;
  ++closed_;

  PacketTraffic& traffic = context_.traffic;
  const Index missing = layout().heaps_per_frame() - open.heaps;
  // Missing heaps are attributed to the socket as far as it has dropped packets, and the rest to the network.
  const Index overflowed = std::min(missing, ceil_div(context_.unexplained_overflow, packets_per_heap_));
  context_.unexplained_overflow =
      std::max<Index>(context_.unexplained_overflow - overflowed * packets_per_heap_, 0);
  traffic.heaps_expected += layout().heaps_per_frame();
  traffic.heaps_lost[Loss::overflow] += overflowed;
  traffic.heaps_lost[Loss::network] += missing - overflowed;

  std::vector<bool>& had = recent_.emplace_front(open.frame.places.size());
  for (std::size_t i = 0; i < had.size(); ++i) had[i] = open.frame.places[i].rank >= 0;
  if (std::ssize(recent_) > 2 * context_.pool.open_frames()) recent_.pop_back();

  if (!feed_) {
    SpeadLayout dated = layout();
    dated.epoch_mjd = epoch_mjd_;
    feed_ = std::make_shared<HeapFeed>(context_.name, dated, origin_, context_.pool);
    context_.began(feed_);
  }
  const bool shed = open.frame.shed;
  if (!feed_->add(std::move(open.frame))) ++abandoned_;
  if (shed || abandoned_ > 0) traffic.heaps_lost[Loss::shed] += open.heaps;
}

bool Timeline::skip_to(Index timestamp, double limit_s) {
  const Index index = (timestamp - origin_) / layout().timestamp_step;
  if (origin_ + index * layout().timestamp_step != timestamp || index < frames_begun() ||
      static_cast<double>(index - frames_begun()) * layout().heap_s() > limit_s)
    return false;
  while (closed_ < index) {
    if (open_.empty())
      open_.push_back(
          {{.places = std::vector<HeapFrame::Place>(layout().heaps_per_frame()), .shed = shedding_}});
    close_oldest();
  }
  return true;
}

void Timeline::end(Feed::EndReport report, const PacketTraffic& before) {
  while (!open_.empty()) close_oldest();
  report.traffic = context_.traffic - before;
  feed_->end(std::move(report));
}

}  // namespace beamsift::io
