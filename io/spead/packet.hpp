#pragma once

// The wire format of SPEAD-64-48 and SPEAD-64-40, the UDP protocol of MeerKAT and other arrays.
//
// A packet has 8 bytes of header, a list of 8-byte item pointers, and then a piece of its heap's payload. All
// numbers are big-endian. An item pointer has, from its highest bit: a flag for "immediate", the item's id,
// and 48 or 40 bits that hold the value of an immediate item, or the offset of any other in the payload.

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift::io {

// The ids of the protocol's own items.
constexpr Index kHeapCounterId = 1;
constexpr Index kHeapSizeId = 2;
constexpr Index kPayloadOffsetId = 3;
constexpr Index kPayloadLengthId = 4;
constexpr Index kStreamControlId = 6;
// The value of the stream control item with which a sender ends its stream.
constexpr Index kStopCommand = 2;
// The largest value that SPEAD-64-48 has room for.
constexpr Index kMaxItemValue = (Index{1} << 48) - 1;

struct SpeadItem {
  Index id = 0;
  Index value = 0;  // or, if the item is not immediate, its offset in the heap's payload
  bool immediate = true;
};

struct SpeadPacket {
  Index heap_counter = 0;          // tells one sender's heaps apart
  std::optional<Index> heap_size;  // in bytes, if the packet states it
  Index offset = 0;                // of this packet's payload in the heap's, in bytes
  int value_bits = 48;
  bool stop = false;                   // whether the sender ends its stream
  std::vector<SpeadItem> items;        // all but those that have a member above
  std::span<const std::byte> payload;  // points into the datagram
};

// Fills `packet` from the datagram, which must outlive the use of its payload. Returns false, and leaves
// `packet` undefined, if the datagram is not a whole SPEAD packet. Callers reuse `packet`, so that this need
// not allocate.
[[nodiscard]] bool parse_spead_packet(std::span<const std::byte> datagram, SpeadPacket& packet);

// The size of the header and that many item pointers.
constexpr Index spead_header_bytes(Index items) { return 8 + 8 * items; }
// Writes a SPEAD-64-48 header and the item pointers to `out`, which has room for spead_header_bytes().
void encode_spead_header(std::span<const SpeadItem> items, std::byte* out);

}  // namespace beamsift::io
