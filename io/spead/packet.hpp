#pragma once

// The wire format of SPEAD-64-48 and SPEAD-64-40.

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift::io {

constexpr Index kHeapCounterId = 1;
constexpr Index kHeapSizeId = 2;
constexpr Index kPayloadOffsetId = 3;
constexpr Index kPayloadLengthId = 4;
constexpr Index kStreamControlId = 6;
constexpr Index kStopCommand = 2;
// What SPEAD-64-48 has room for.
constexpr Index kMaxItemValue = (Index{1} << 48) - 1;

struct SpeadItem {
  Index id = 0;
  Index value = 0;  // if not immediate, its offset in the heap
  bool immediate = true;
};

struct SpeadPacket {
  Index heap_counter = 0;
  std::optional<Index> heap_size;
  Index offset = 0;  // of the payload in the heap
  int value_bits = 48;
  bool stop = false;
  std::vector<SpeadItem> items;  // the others
  std::span<const std::byte> payload;
};

// False if the datagram is no whole packet. The packet is reused, so that this need not allocate.
[[nodiscard]] bool parse_spead_packet(std::span<const std::byte> datagram, SpeadPacket& packet);

constexpr Index spead_header_bytes(Index items) { return 8 + 8 * items; }
// Writes SPEAD-64-48.
void encode_spead_header(std::span<const SpeadItem> items, std::byte* out);

}  // namespace beamsift::io
