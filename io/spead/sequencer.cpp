#include "io/spead/sequencer.hpp"

#include <utility>

namespace beamsift::io {
namespace {

// So many heaps in a row with no place are no accident of ordering.
constexpr Index kRestartHeaps = 1024;
constexpr Index kMostAsideBytes = 64 * kMebibyte;
constexpr std::size_t kMostSenders = 65536;
constexpr double kUsualSpeadIdleS = 10;

}  // namespace

Sequencer::Sequencer(SpeadContext& context)
    : context_(context),
      assembler_(context.settings.layout, context.settings.wait_s, context.traffic),
      most_aside_(
          std::clamp(kMostAsideBytes / context.settings.layout.heap_bytes(), kHeapQuorum, kRestartHeaps)) {}

double Sequencer::idle_s() const {
  return context_.settings.idle_s.value_or(kUsualSpeadIdleS + 2 * context_.settings.layout.heap_s());
}

void Sequencer::add(const SpeadSender& sender, std::span<const std::byte> datagram, Instant now) {
  PacketTraffic& traffic = context_.traffic;
  ++traffic.packets;
  traffic.bytes += std::ssize(datagram);
  if (!allows(context_.settings.allow, sender.host)) {
    ++traffic.packets_dropped[Drop::forbidden];
  } else if (!parse_spead_packet(datagram, packet_)) {
    ++traffic.packets_dropped[Drop::malformed];
  } else if (packet_.stop) {
    stopped(sender, now);
  } else if (const std::optional<Heap> heap = assembler_.add(sender, packet_, now)) {
    take(sender, *heap, now);
  }
}

// The timestamp after as many wraps as the last one had, or one more or less if that puts it near the last.
Index Sequencer::unwrapped(Index timestamp) const {
  const SpeadLayout& layout = context_.settings.layout;
  const Index period = Index{1} << packet_.value_bits;
  const Index plain = last_timestamp_ / period * period + timestamp;
  const Index nearest = plain + floor_div(last_timestamp_ - plain + period / 2, period) * period;
  const bool near = static_cast<double>(std::abs(nearest - last_timestamp_)) <
                    std::min(idle_s() * layout.clock_hz, static_cast<double>(period) / 8);
  return near && nearest >= 0 ? nearest : plain;
}

void Sequencer::relabel(double epoch_mjd, const std::string& source) {
  SpeadLayout& layout = context_.settings.layout;
  if (layout.epoch_mjd != epoch_mjd) {
    end(false, heard_);
    last_timestamp_ = 0;
  }
  layout.epoch_mjd = epoch_mjd;
  layout.source = source;
}

bool Sequencer::fallen_silent(Instant now) const {
  return seconds_between(heard_, now) >= context_.settings.wait_s + 2 * context_.settings.layout.heap_s();
}

void Sequencer::take(const SpeadSender& sender, Heap heap, Instant now) {
  heap.timestamp = unwrapped(heap.timestamp);
  const std::optional<Drop> reason = timeline_ ? timeline_->place(heap, now) : Drop::stray;
  if (!reason || !timeline_) {
    heard_ = now;
    stop_heard_ = false;
    if (senders_.size() < kMostSenders) senders_.insert(sender);
  }
  if (!reason) {
    last_timestamp_ = heap.timestamp;
    return drop_aside();
  }
  if (timeline_ && !timeline_->may_have_jumped(heap) && !fallen_silent(now)) {
    context_.traffic.packets_dropped[*reason] += heap.packets;
    return;
  }
  if (aside_.empty()) aside_since_ = now;
  aside_.push_back({heap, {heap.samples.begin(), heap.samples.end()}, *reason});
  if (aside_.size() >= (timeline_ ? most_aside_ : kHeapQuorum)) follow_aside(now);
}

void Sequencer::drop_aside() {
  for (const Aside& aside : aside_) context_.traffic.packets_dropped[aside.reason] += aside.heap.packets;
  aside_.clear();
}

// They start at the earliest that is within reach of their median, so no wild timestamp is believed.
void Sequencer::follow_aside(Instant now) {
  std::vector<Aside> heaps = std::exchange(aside_, {});
  std::ranges::stable_sort(heaps, {}, [](const Aside& aside) { return aside.heap.timestamp; });
  const Index step = context_.settings.layout.timestamp_step;
  Index first = heaps[(heaps.size() - 1) / 2].heap.timestamp;
  for (auto earlier = heaps.rbegin(); earlier != heaps.rend(); ++earlier) {
    const Index distance = first - earlier->heap.timestamp;
    if (distance > 0 && distance % step == 0 && distance / step < context_.pool.frames_ahead())
      first -= distance;
  }
  if (timeline_ && !timeline_->skip_to(first, idle_s())) end_timeline(false);
  if (!timeline_) timeline_.emplace(context_, first);
  last_timestamp_ = first;
  for (Aside& aside : heaps) {
    aside.heap.samples = aside.samples;
    if (const std::optional<Drop> reason = timeline_->place(aside.heap, now))
      context_.traffic.packets_dropped[*reason] += aside.heap.packets;
  }
  heard_ = now;
}

void Sequencer::stopped(const SpeadSender& sender, Instant now) {
  assembler_.forget(sender);
  const bool known = senders_.erase(sender) > 0;
  if (known && senders_.empty()) return end(false, now);
  stop_heard_ = stop_heard_ || !known;
  heard_ = stop_heard_ ? now : heard_;
}

void Sequencer::overflowed(Index packets) {
  context_.traffic.packets_dropped[Drop::overflow] += packets;
  context_.unexplained_overflow += packets;
}

void Sequencer::tick(Instant now) {
  const double wait_s = context_.settings.wait_s;
  assembler_.expire(now);
  if (std::ssize(aside_) >= kHeapQuorum && seconds_between(aside_since_, now) >= wait_s && fallen_silent(now))
    follow_aside(now);
  if (timeline_) timeline_->close_overdue(now);
  // A search that failed gets another try, as a new observation.
  const bool retry = timeline_ && timeline_->abandoned_s() >= idle_s();
  if (retry || seconds_between(heard_, now) >= (stop_heard_ ? wait_s : idle_s())) end(false, now);
}

void Sequencer::end(bool interrupted, Instant now) {
  // An observation may be shorter than the quorum, but not than one frame.
  const Index enough =
      timeline_ ? kHeapQuorum : std::clamp<Index>(context_.settings.layout.heaps_at_once(), 2, kHeapQuorum);
  if (std::ssize(aside_) >= enough) follow_aside(now);
  drop_aside();
  if (timeline_) end_timeline(interrupted);
  senders_.clear();
}

void Sequencer::end_timeline(bool interrupted) {
  Feed::Ending ending{.interrupted = interrupted};
  if (interrupted) ending.errors.emplace_back("it was cut off, as beamsift is stopping");
  timeline_->end(std::move(ending), reported_);
  timeline_.reset();
  senders_.clear();
  reported_ = context_.traffic;
  context_.unexplained_overflow = 0;
}

}  // namespace beamsift::io
