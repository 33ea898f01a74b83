#pragma once

// Decides where one observation ends and the next begins. io/spead/receiver.hpp lists the stages of a SPEAD
// input.

#include <set>

#include "io/spead/timeline.hpp"

namespace beamsift::io {

// Turns one input's datagrams into observations. It has no socket and no clock of its own, so tests can drive
// it. One thread uses it.
//
// A heap that does not fit the times of the current observation is set aside. If the next heap does fit, the
// one set aside was a stray, and is dropped. But if such heaps keep coming, their sender has restarted or
// resumed. The sequencer then follows them, across a gap or into a new observation.
class Sequencer {
 public:
  // Why an observation ends. Only a finished observation can be complete: after silence, nobody knows what
  // its senders went on to observe.
  enum class End { finished, silent, interrupted };

  // The context must outlive the sequencer.
  explicit Sequencer(SpeadContext& context);

  // Takes one datagram, which may hold anything, and counts it in the context's traffic.
  void add(const SpeadSender& sender, std::span<const std::byte> datagram, Instant now);
  // Notes that the socket has dropped this many more packets.
  void overflowed(Index packets);
  // Acts on the time limits. Call it several times within each `wait_s`.
  void tick(Instant now);
  // Ends the current observation, if there is one. Later datagrams may start another.
  void end(End cause, Instant now);
  // Takes the epoch, source and pointing of `fresh` for later observations. A new epoch or pointing also ends
  // the current observation, whose candidates would otherwise get a wrong time or position.
  void relabel(const SpeadLayout& fresh);

  // Whether many packets have lately come from allowed senders, and none has fitted the layout.
  bool deaf(Instant now) const;
  // What was wrong with the last heap that did not fit the layout.
  const std::string& complaint() const { return assembler_.complaint(); }

 private:
  struct HeapSetAside {
    Heap heap;
    std::vector<std::byte> samples;  // a copy, since the heap's own do not last
    Drop reason;                     // under which it is counted if it proves to be a stray
    Instant arrived;
  };
  // The packets that did not fit the layout, since the last heap that did.
  struct Misfits {
    Index packets = 0;
    Instant first;
    Instant last;
  };

  // The silence that ends an observation.
  double idle_s() const;
  Index unwrapped(Index timestamp) const;
  // The longest that a running stream should go without a heap: the time of two frames, and `wait_s`.
  double longest_pause_s() const { return context_.settings.wait_s + 2 * context_.settings.layout.heap_s(); }
  bool fallen_silent(Instant now) const { return seconds_between(heard_, now) >= longest_pause_s(); }
  void count_misfit(Instant now);
  void take(const SpeadSender& sender, Heap heap, Instant now);
  void stopped(const SpeadSender& sender, Instant now);
  void drop_aside();
  // Believes the heaps that were set aside, and continues at their time.
  void follow_aside(Instant now);
  void start_timeline(const HeapSetAside& first);
  void end_timeline(End cause);

  SpeadContext& context_;
  SpeadPacket packet_;
  HeapAssembler assembler_;
  std::optional<Timeline> timeline_;  // empty between observations
  std::vector<HeapSetAside> aside_;
  std::size_t most_aside_;    // this many heaps set aside are followed at once
  Index last_timestamp_ = 0;  // with its wraps added
  int timestamp_bits_ = 48;
  Misfits misfits_;
  Instant aside_since_;
  Instant heard_;  // when the last heap came that was placed, or that may start an observation
  std::set<SpeadSender> senders_;  // those of this observation that have not sent a stop
  bool stop_heard_ = false;        // a stop came from an unknown sender, and no heap has come since
  PacketTraffic reported_;         // the counts at the end of the last observation
};

}  // namespace beamsift::io
