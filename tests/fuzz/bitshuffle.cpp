// Fuzzes the bitshuffle decoder. The input's first six bytes give the filter's parameters, the decoded size
// and the elements wanted. The rest is an HDF5 chunk.

#include "io/formats/bitshuffle.hpp"

#include <array>
#include <vector>

#include "tests/fuzz/fuzzer.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace beamsift;
  using Codec = io::Bitshuffle::Codec;
  if (size < 6) return 0;
  const io::Bitshuffle filter{Index{1} << data[0] % 4, data[1],
                              std::array{Codec::none, Codec::lz4, Codec::zstd}[data[0] / 4 % 3]};
  const Index elements = data[2] + 256 * (data[3] % 16);
  std::vector<std::byte> out(elements * filter.element_bytes);
  const Range wanted{elements * data[4] / 255, elements * data[5] / 255};
  const std::span chunk = std::as_bytes(std::span(data, size).subspan(6));
  io::StoredChunk stored = io::StoredChunk::in_memory(chunk);
  const bool whole = io::decode_bitshuffle(filter, stored, {0, elements}, out);
  test::expect(!whole || filter.codec != Codec::none || chunk.size() >= out.size());
  const bool part = io::decode_bitshuffle(filter, stored, wanted, out);
  test::expect(part || !whole);
  return 0;
}
