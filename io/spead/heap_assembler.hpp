#pragma once

#include <compare>
#include <list>
#include <map>
#include <string>

#include "io/input_settings.hpp"
#include "io/net/traffic.hpp"
#include "io/spead/packet.hpp"

namespace beamsift::io {

// Senders reuse each other's heap counters, and one may count for each destination alone.
struct SpeadSender {
  HostBytes host{};
  int port = 0;
  int socket = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the implied comparison with 0
  auto operator<=>(const SpeadSender&) const = default;
};

// The samples of one beam and sub-band. It may have fewer spectra than the layout's.
struct Heap {
  Index timestamp = 0;
  Index beam = 0;
  Index sub_band = 0;
  std::span<const std::byte> samples;
  Index packets = 1;
};

// Makes heaps of packets, and counts each packet that becomes part of none.
class HeapAssembler {
 public:
  HeapAssembler(const SpeadLayout& layout, double wait_s, PacketTraffic& traffic);

  // The heap that this packet completes. Its samples are good until the next call.
  std::optional<Heap> add(const SpeadSender& sender, const SpeadPacket& packet, Instant now);
  // Gives up the heaps that have had no packet for the time to wait, or those of a sender that has stopped.
  void expire(Instant now);
  void forget(const SpeadSender& sender);
  // What was wrong with the last heap that did not fit the layout.
  const std::string& complaint() const { return complaint_; }

 private:
  using Key = std::pair<SpeadSender, Index>;
  struct PartialHeap {
    Key key;
    Instant heard;
    std::optional<Index> size;
    std::vector<SpeadItem> items;
    std::vector<std::byte> payload;
    std::map<Index, Index> pieces;  // each packet's offset and end
    Index received = 0;
    bool done = false;  // it stays a while, so that a late copy of a packet is known for one
  };

  std::optional<Index> size_from_items(std::span<const SpeadItem> items) const;
  std::optional<Heap> interpret(std::span<const SpeadItem> items, std::span<const std::byte> payload,
                                Index packets);
  std::nullopt_t refuse(Drop reason, Index packets, std::string why);
  std::list<PartialHeap>::iterator discard(std::list<PartialHeap>::iterator partial);

  SpeadLayout layout_;
  double wait_s_;
  PacketTraffic& traffic_;
  Index max_heap_bytes_;
  std::size_t max_partials_;
  std::list<PartialHeap> partials_;  // the longest silent first
  std::map<Key, std::list<PartialHeap>::iterator> by_key_;
  std::vector<std::byte> completed_;
  std::string complaint_;
};

}  // namespace beamsift::io
