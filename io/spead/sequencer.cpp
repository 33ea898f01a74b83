#include "io/spead/sequencer.hpp"

#include <fmt/core.h>

#include <utility>

namespace beamsift::io {
namespace {

// This many heaps in a row that do not fit the observation's times are taken for a restart, and not for
// disorder. A lower value would follow a restart sooner, and be fooled more easily. All five values here are
// judgements and not measurements.
constexpr Index kRestartHeaps = 1024;
// Large heaps are followed sooner, so that their copies fit this much memory.
constexpr Index kMostAsideBytes = 64 * kMebibyte;
// Limits the memory that packets from ever new addresses can take.
constexpr std::size_t kMostSenders = 65536;
// If `idle_s` is unset, an observation ends after this silence and the time of two frames.
constexpr double kUsualSpeadIdleS = 10;
// A timestamp is taken to have wrapped only if that puts it within `idle_s` of the last one, and within this
// share of the time between wraps. Any larger jump is a restart.
constexpr double kNearShareOfWrap = 0.125;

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
  const auto misfits = [&] {
    return traffic.packets_dropped[Drop::malformed] + traffic.packets_dropped[Drop::foreign];
  };
  const Index misfits_before = misfits();
  if (!allows(context_.settings.allow, sender.host)) {
    ++traffic.packets_dropped[Drop::forbidden];
  } else if (!parse_spead_packet(datagram, packet_)) {
    ++traffic.packets_dropped[Drop::malformed];
  } else if (packet_.stop) {
    stopped(sender, now);
  } else if (const std::optional<Heap> heap = assembler_.add(sender, packet_, now)) {
    misfits_ = {};
    take(sender, *heap, now);
  }
  if (misfits() > misfits_before) count_misfit(now);
}

void Sequencer::count_misfit(Instant now) {
  if (misfits_.packets == 0 || seconds_between(misfits_.last, now) >= idle_s()) misfits_ = {.first = now};
  ++misfits_.packets;
  misfits_.last = now;
}

// A stream may also carry beams that are not searched here, so the wanted heaps are given time to come.
bool Sequencer::deaf(Instant now) const {
  return misfits_.packets >= kHeapQuorum && seconds_between(misfits_.last, now) < idle_s() &&
         seconds_between(misfits_.first, now) >= longest_pause_s();
}

// Adds as many wraps to the timestamp as the last one had, or one more or fewer if that puts it near the
// last.
Index Sequencer::unwrapped(Index timestamp) const {
  const SpeadLayout& layout = context_.settings.layout;
  const Index period = Index{1} << timestamp_bits_;
  const Index plain = last_timestamp_ / period * period + timestamp;
  const Index nearest = plain + floor_div(last_timestamp_ - plain + period / 2, period) * period;
  const bool near = static_cast<double>(std::abs(nearest - last_timestamp_)) <
                    std::min(idle_s() * layout.clock_hz, kNearShareOfWrap * static_cast<double>(period));
  return near && nearest >= 0 ? nearest : plain;
}

void Sequencer::relabel(const SpeadLayout& fresh) {
  SpeadLayout& layout = context_.settings.layout;
  const bool resynchronised = layout.epoch_mjd != fresh.epoch_mjd;
  if (resynchronised || layout.ra_deg != fresh.ra_deg || layout.dec_deg != fresh.dec_deg)
    end(End::finished, heard_);
  if (resynchronised) last_timestamp_ = 0;
  layout.epoch_mjd = fresh.epoch_mjd;
  layout.source = fresh.source;
  layout.ra_deg = fresh.ra_deg;
  layout.dec_deg = fresh.dec_deg;
}

void Sequencer::take(const SpeadSender& sender, Heap heap, Instant now) {
  timestamp_bits_ = packet_.value_bits;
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
  aside_.push_back({heap, {heap.samples.begin(), heap.samples.end()}, *reason, now});
  if (aside_.size() >= (timeline_ ? most_aside_ : kHeapQuorum)) follow_aside(now);
}

void Sequencer::drop_aside() {
  for (const HeapSetAside& aside : aside_)
    context_.traffic.packets_dropped[aside.reason] += aside.heap.packets;
  aside_.clear();
}

// The new time is the earliest that can be reached from the heaps' median in plausible steps, so that one
// wild timestamp is not believed.
void Sequencer::follow_aside(Instant now) {
  std::vector<HeapSetAside> heaps = std::exchange(aside_, {});
  std::ranges::stable_sort(heaps, {}, [](const HeapSetAside& aside) { return aside.heap.timestamp; });
  const Index step = context_.settings.layout.timestamp_step;
  Index first = heaps[(heaps.size() - 1) / 2].heap.timestamp;
  for (auto earlier = heaps.rbegin(); earlier != heaps.rend(); ++earlier) {
    const Index distance = first - earlier->heap.timestamp;
    if (distance > 0 && distance % step == 0 && distance / step < context_.pool.frames_ahead())
      first -= distance;
  }
  if (timeline_ && !timeline_->skip_to(first, idle_s())) end_timeline(End::finished);
  if (!timeline_)
    start_timeline(
        *std::ranges::find(heaps, first, [](const HeapSetAside& aside) { return aside.heap.timestamp; }));
  last_timestamp_ = first;
  for (HeapSetAside& aside : heaps) {
    aside.heap.samples = aside.samples;
    if (const std::optional<Drop> reason = timeline_->place(aside.heap, now))
      context_.traffic.packets_dropped[*reason] += aside.heap.packets;
  }
  heard_ = now;
}

// A stop from a sender that sent no heaps ends the observation only if the heaps end too; tick() sees to
// that.
void Sequencer::stopped(const SpeadSender& sender, Instant now) {
  assembler_.forget(sender);
  const bool known = senders_.erase(sender) > 0;
  if (known && senders_.empty()) return end(End::finished, now);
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
  if (retry || seconds_between(heard_, now) >= (stop_heard_ ? wait_s : idle_s()))
    end(retry || stop_heard_ ? End::finished : End::silent, now);
}

void Sequencer::end(End cause, Instant now) {
  // An observation may be shorter than the quorum, but not than one frame.
  const Index enough =
      timeline_ ? kHeapQuorum : std::clamp<Index>(context_.settings.layout.heaps_per_frame(), 2, kHeapQuorum);
  if (std::ssize(aside_) >= enough) follow_aside(now);
  drop_aside();
  if (timeline_) end_timeline(cause);
  senders_.clear();
}

void Sequencer::start_timeline(const HeapSetAside& first) {
  const Dating dating = date_observation(context_.settings.layout, first.heap.timestamp, timestamp_bits_,
                                         context_.mjd_at(first.arrived));
  if (dating.age_s) {
    context_.warn(
        fmt::format("epoch_mjd dates this observation {:.4g} hours {} this machine's clock; unless it is a "
                    "replay, correct epoch_mjd and reload",
                    std::abs(*dating.age_s) / 3600, *dating.age_s > 0 ? "behind" : "ahead of"));
  }
  timeline_.emplace(context_, first.heap.timestamp, dating.epoch_mjd);
}

void Sequencer::end_timeline(End cause) {
  Feed::EndReport report{.interrupted = cause == End::interrupted};
  if (cause == End::interrupted) report.errors.emplace_back("it was cut off, as beamsift is stopping");
  if (cause == End::silent)
    report.errors.push_back(
        fmt::format("its senders were silent for {:.4g} s, and had not all sent a stop", idle_s()));
  timeline_->end(std::move(report), reported_);
  timeline_.reset();
  senders_.clear();
  reported_ = context_.traffic;
  context_.unexplained_overflow = 0;
}

}  // namespace beamsift::io
