#pragma once

// Puts SPEAD packets together into heaps, and checks each heap against the layout. SpeadLayout says what a
// heap holds.

#include <compare>
#include <list>
#include <map>
#include <string>

#include "io/input_settings.hpp"
#include "io/net/traffic.hpp"
#include "io/spead/packet.hpp"

namespace beamsift::io {

// Where a packet came from, and which of our sockets took it. A heap counter is unique only within these:
// senders reuse each other's counters, and a sender may count separately for each destination.
struct SpeadSender {
  HostBytes host{};
  int port = 0;
  int socket = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the implied comparison with 0
  auto operator<=>(const SpeadSender&) const = default;
};

// One whole heap. The beam and the sub-band count from 0 within the layout.
struct Heap {
  Index timestamp = 0;  // in ticks
  Index beam = 0;
  Index sub_band = 0;
  std::span<const std::byte> samples;  // [spectrum][channel]; may have fewer spectra than the layout says
  Index packets = 1;                   // how many it arrived in
};

// Makes heaps of packets, which may come in any order. Every packet that becomes part of no heap of samples
// is counted as dropped, except those of heaps that hold only the protocol's own items. One thread uses it.
class HeapAssembler {
 public:
  // Counts in `traffic`, which must outlive it.
  HeapAssembler(const SpeadLayout& layout, double wait_s, PacketTraffic& traffic);

  // Returns the heap that this packet completes, if any. The heap's samples are valid until the next call,
  // and only while the packet's datagram is.
  std::optional<Heap> add(const SpeadSender& sender, const SpeadPacket& packet, Instant now);
  // Gives up the heaps that have had no packet for `wait_s`.
  void expire(Instant now);
  // Gives up the heaps of a sender that has stopped.
  void forget(const SpeadSender& sender);
  // What was wrong with the last heap that did not fit the layout.
  const std::string& complaint() const { return complaint_; }

 private:
  using Key = std::pair<SpeadSender, Index>;  // the sender and its heap counter
  struct PartialHeap {
    Key key;
    Instant heard;  // when its last packet came
    std::optional<Index> size;
    std::vector<SpeadItem> items;
    std::vector<std::byte> payload;
    std::map<Index, Index> pieces;  // the offset and the end of each packet's payload
    Index received = 0;             // bytes
    bool done = false;  // a whole heap is kept until it expires, to recognise a late copy of a packet
  };

  std::optional<Index> size_from_items(std::span<const SpeadItem> items) const;
  // Finds the timestamp, beam, sub-band and samples of a whole heap. Empty if it has none, or they do not
  // fit.
  std::optional<Heap> interpret(std::span<const SpeadItem> items, std::span<const std::byte> payload,
                                Index packets);
  std::nullopt_t refuse(Drop reason, Index packets, std::string why);
  std::list<PartialHeap>::iterator discard(std::list<PartialHeap>::iterator partial);

  SpeadLayout layout_;
  double wait_s_;
  PacketTraffic& traffic_;
  Index max_heap_bytes_;
  std::size_t max_partials_;
  std::list<PartialHeap> partials_;  // the heap that has been silent for longest comes first
  std::map<Key, std::list<PartialHeap>::iterator> by_key_;
  std::vector<std::byte> completed_;  // the payload of the last heap that came in several packets
  std::string complaint_;
};

}  // namespace beamsift::io
