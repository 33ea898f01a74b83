#include "io/spead/packet.hpp"

#include <boost/endian/conversion.hpp>

namespace beamsift::io {

bool parse_spead_packet(std::span<const std::byte> datagram, SpeadPacket& packet) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(datagram.data());
  // The header is the mark 0x53, version 4, the bytes of an item pointer's id and of its value, two spare
  // bytes, and the count of item pointers.
  if (datagram.size() < 8 || bytes[0] != 0x53 || bytes[1] != 4 || bytes[2] + bytes[3] != 8 ||
      (bytes[3] != 5 && bytes[3] != 6))
    return false;
  const int value_bits = packet.value_bits = 8 * bytes[3];
  const Index header_bytes = spead_header_bytes(boost::endian::load_big_u16(bytes + 6));
  if (header_bytes > std::ssize(datagram)) return false;

  Index length = -1;
  packet.heap_counter = packet.offset = -1;
  packet.heap_size.reset();
  packet.stop = false;
  packet.items.clear();
  for (Index at = 8; at < header_bytes; at += 8) {
    const std::uint64_t pointer = boost::endian::load_big_u64(bytes + at);
    const SpeadItem item{static_cast<Index>(pointer << 1 >> (value_bits + 1)),
                         static_cast<Index>(pointer & ((std::uint64_t{1} << value_bits) - 1)),
                         pointer >> 63 != 0};
    const Index standard_id = item.immediate ? item.id : 0;
    if (standard_id == kHeapCounterId) {
      packet.heap_counter = item.value;
    } else if (standard_id == kHeapSizeId) {
      packet.heap_size = item.value;
    } else if (standard_id == kPayloadOffsetId) {
      packet.offset = item.value;
    } else if (standard_id == kPayloadLengthId) {
      length = item.value;
    } else if (standard_id == kStreamControlId) {
      packet.stop = item.value == kStopCommand;
    } else {
      packet.items.push_back(item);
    }
  }
  if (packet.heap_counter < 0 || packet.offset < 0 || length < 0 ||
      length > std::ssize(datagram) - header_bytes)
    return false;
  packet.payload = datagram.subspan(header_bytes, length);
  return !packet.heap_size || packet.offset + length <= *packet.heap_size;
}

void encode_spead_header(std::span<const SpeadItem> items, std::byte* out) {
  auto* bytes = reinterpret_cast<unsigned char*>(out);
  boost::endian::store_big_u64(bytes, 0x5304020600000000 | items.size());
  for (const auto& [id, value, immediate] : items) {
    boost::endian::store_big_u64(bytes += 8, static_cast<std::uint64_t>(immediate) << 63 | id << 48 | value);
  }
}

}  // namespace beamsift::io
