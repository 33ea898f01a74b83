#include "io/spead/heap_assembler.hpp"

#include <fmt/core.h>

#include <utility>

namespace beamsift::io {
namespace {

// These three limits keep a faulty sender from using up memory. They are judgements and not measurements.
//
// The room that a heap may have for descriptors and other items, beside its samples.
constexpr Index kOtherItemBytes = 64 << 10;
// A heap's items beyond this many are ignored.
constexpr std::size_t kMostItems = 1024;
// The memory for heaps that still lack packets. When it is full, the longest silent heap is given up. Four
// heaps are allowed however large they are.
constexpr Index kPartialHeapBytes = 512 * kMebibyte;

const SpeadItem* find_item(std::span<const SpeadItem> items, Index id) {
  const auto found = std::ranges::find(items, id, &SpeadItem::id);
  return found == items.end() ? nullptr : &*found;
}

}  // namespace

HeapAssembler::HeapAssembler(const SpeadLayout& layout, double wait_s, PacketTraffic& traffic)
    : layout_(layout),
      wait_s_(wait_s),
      traffic_(traffic),
      max_heap_bytes_(layout.heap_bytes() + kOtherItemBytes),
      max_partials_(std::max<Index>(kPartialHeapBytes / max_heap_bytes_, 4)) {}

std::nullopt_t HeapAssembler::refuse(Drop reason, Index packets, std::string why) {
  traffic_.packets_dropped[reason] += packets;
  complaint_ = std::move(why);
  return std::nullopt;
}

// A heap need not state its size. It is then taken to end with a full set of the layout's samples.
std::optional<Index> HeapAssembler::size_from_items(std::span<const SpeadItem> items) const {
  const SpeadItem* data = find_item(items, layout_.items.data);
  return data != nullptr ? std::optional(data->value + layout_.heap_bytes()) : std::nullopt;
}

std::optional<Heap> HeapAssembler::interpret(std::span<const SpeadItem> items,
                                             std::span<const std::byte> payload, Index packets) {
  const SpeadLayout::Items& ids = layout_.items;
  const SpeadItem* data = find_item(items, ids.data);
  // A heap of descriptors, or one that starts a stream, is no fault.
  if (data == nullptr &&
      std::ranges::all_of(items, [](const SpeadItem& item) { return item.id <= kStreamControlId; }))
    return std::nullopt;
  if (data == nullptr || data->immediate)
    return refuse(Drop::malformed, packets, fmt::format("a heap has no data item {:#x}", ids.data));

  // An item that could have only one value may be left out.
  std::array<Index, 3> values{-1, layout_.beams == 1 ? layout_.first_beam : -1,
                              layout_.sub_bands() == 1 ? layout_.first_channel : -1};
  Index* value = values.data();
  for (const Index id : {ids.timestamp, ids.beam, ids.channel}) {
    if (const SpeadItem* item = find_item(items, id)) *value = item->immediate ? item->value : -1;
    if (*value++ < 0)
      return refuse(Drop::malformed, packets, fmt::format("a heap has no immediate item {:#x}", id));
  }
  const auto [timestamp, beam, channel] = values;

  // The samples reach to the next item in the payload, or else to its end.
  Range bytes{data->value, std::ssize(payload)};
  for (const SpeadItem& item : items) {
    if (!item.immediate && item.value > bytes.begin) bytes.end = std::min(bytes.end, item.value);
  }
  if (bytes.empty() || bytes.size() > layout_.heap_bytes() || bytes.size() % layout_.row_bytes() != 0) {
    return refuse(
        Drop::malformed, packets,
        fmt::format("a heap has {} bytes of samples, and the layout {}", bytes.size(), layout_.heap_bytes()));
  }
  const Index column = floor_div(channel - layout_.first_channel, layout_.channel_step);
  if (!Range{0, layout_.beams}.contains(beam - layout_.first_beam) ||
      !Range{0, layout_.channels}.contains(column))
    return refuse(
        Drop::foreign, packets,
        fmt::format(
            "beam {}, channel {} is outside the layout; check first_beam, first_channel and channel_step",
            beam, channel));
  if ((channel - layout_.first_channel) % (layout_.heap.channels * layout_.channel_step) != 0)
    return refuse(Drop::malformed, packets,
                  fmt::format("no heap of the layout starts at channel {}", channel));
  return Heap{timestamp, beam - layout_.first_beam, column / layout_.heap.channels,
              payload.subspan(bytes.begin, bytes.size()), packets};
}

std::optional<Heap> HeapAssembler::add(const SpeadSender& sender, const SpeadPacket& packet, Instant now) {
  const Range piece{packet.offset, packet.offset + std::ssize(packet.payload)};
  // A heap in one packet, as MeerKAT's are, is not copied.
  if (piece.begin == 0 && piece.end == (packet.heap_size ? packet.heap_size : size_from_items(packet.items)))
    return interpret(packet.items, packet.payload, 1);
  if (piece.empty() || std::max(piece.end, packet.heap_size.value_or(0)) > max_heap_bytes_) {
    return refuse(Drop::malformed, 1,
                  fmt::format("a packet is empty, or its heap is far over the layout's {} bytes",
                              layout_.heap_bytes()));
  }

  const Key key{sender, packet.heap_counter};
  if (!by_key_.contains(key)) {
    if (partials_.size() == max_partials_) discard(partials_.begin());
    by_key_[key] = partials_.insert(partials_.end(), {.key = key});
  }
  partials_.splice(partials_.end(), partials_, by_key_[key]);
  PartialHeap& heap = partials_.back();
  heap.heard = now;
  const auto after = heap.pieces.lower_bound(piece.end);
  if (heap.done || (after != heap.pieces.begin() && std::prev(after)->second > piece.begin)) {
    ++traffic_.packets_dropped[Drop::duplicate];
    return std::nullopt;
  }
  heap.pieces.emplace(piece.begin, piece.end);
  heap.received += piece.size();
  heap.payload.resize(std::max({std::ssize(heap.payload), piece.end, packet.heap_size.value_or(0)}));
  std::ranges::copy(packet.payload, heap.payload.begin() + piece.begin);
  // Some senders repeat the items in every packet.
  for (const SpeadItem& item : packet.items) {
    const auto same = [&](const SpeadItem& other) {
      return other.id == item.id && other.value == item.value;
    };
    if (heap.items.size() < kMostItems && std::ranges::none_of(heap.items, same)) heap.items.push_back(item);
  }
  if (packet.heap_size) heap.size = packet.heap_size;
  if (heap.received != (heap.size ? heap.size : size_from_items(heap.items)) ||
      heap.received != std::ssize(heap.payload))
    return std::nullopt;

  heap.done = true;
  completed_ = std::move(heap.payload);
  return interpret(heap.items, completed_, std::ssize(std::exchange(heap.pieces, {})));
}

std::list<HeapAssembler::PartialHeap>::iterator HeapAssembler::discard(
    std::list<PartialHeap>::iterator partial) {
  traffic_.packets_dropped[Drop::incomplete] += std::ssize(partial->pieces);
  by_key_.erase(partial->key);
  return partials_.erase(partial);
}

void HeapAssembler::expire(Instant now) {
  while (!partials_.empty() && seconds_between(partials_.front().heard, now) > wait_s_)
    discard(partials_.begin());
}

void HeapAssembler::forget(const SpeadSender& sender) {
  for (auto partial = partials_.begin(); partial != partials_.end();)
    partial = partial->key.first == sender ? discard(partial) : std::next(partial);
}

}  // namespace beamsift::io
