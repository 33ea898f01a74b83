#pragma once

#include <set>

#include "io/spead/timeline.hpp"

namespace beamsift::io {

// Turns one input's datagrams into observations. It has no socket and no clock of its own.
//
// A heap that has no place in the current observation is set aside. The next heap that has one shows it to
// be a stray. But if such heaps keep coming, their sender has restarted or resumed, and they are followed.
class Sequencer {
 public:
  // Why an observation ends. Only a finished one can be complete: after silence, nobody knows what its
  // senders went on to observe.
  enum class End { finished, silent, interrupted };

  explicit Sequencer(SpeadContext& context);

  void add(const SpeadSender& sender, std::span<const std::byte> datagram, Instant now);
  // The socket has dropped this many more packets.
  void overflowed(Index packets);
  // To be called several times within the time to wait.
  void tick(Instant now);
  void end(End cause, Instant now);
  // Takes the epoch, source and pointing, for the observations that start from now on. A new epoch or
  // pointing starts one, since the old would give its candidates a wrong time or position.
  void relabel(const SpeadLayout& fresh);

  // Whether packets have lately come from allowed senders, and none has fitted the layout.
  bool deaf(Instant now) const;
  const std::string& complaint() const { return assembler_.complaint(); }

 private:
  struct HeapSetAside {
    Heap heap;
    std::vector<std::byte> samples;
    Drop reason;
    Instant arrived;
  };
  // The packets that did not fit the layout, since the last heap that did.
  struct Misfits {
    Index packets = 0;
    Instant first;
    Instant last;
  };

  double idle_s() const;
  Index unwrapped(Index timestamp) const;
  double longest_pause_s() const { return context_.settings.wait_s + 2 * context_.settings.layout.heap_s(); }
  bool fallen_silent(Instant now) const { return seconds_between(heard_, now) >= longest_pause_s(); }
  void count_misfit(Instant now);
  void take(const SpeadSender& sender, Heap heap, Instant now);
  void stopped(const SpeadSender& sender, Instant now);
  void drop_aside();
  void follow_aside(Instant now);
  void start_timeline(const HeapSetAside& first);
  void end_timeline(End cause);

  SpeadContext& context_;
  SpeadPacket packet_;
  HeapAssembler assembler_;
  std::optional<Timeline> timeline_;
  std::vector<HeapSetAside> aside_;
  std::size_t most_aside_;
  Index last_timestamp_ = 0;
  int timestamp_bits_ = 48;
  Misfits misfits_;
  Instant aside_since_;
  Instant heard_;                  // the last heap that had a place, or that may start an observation
  std::set<SpeadSender> senders_;  // of this observation, that have not stopped
  bool stop_heard_ = false;        // from another, and no heap since
  PacketTraffic reported_;
};

}  // namespace beamsift::io
