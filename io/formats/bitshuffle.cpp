#include "io/formats/bitshuffle.hpp"

#include <lz4.h>
#include <zstd.h>

#include <boost/endian/conversion.hpp>
#include <cstring>
#include <vector>

namespace beamsift::io {
namespace {

// Transposes eight matrices of 8 x 8 bits at once. Matrix k is byte k of each of the eight words, so bit j of
// that byte of words[i] trades places with bit i of that byte of words[j]. The three rounds swap the
// off-diagonal squares of 4, 2 and 1 bits.
void transpose_bits(std::uint64_t (&words)[8]) {
  std::uint64_t mask = 0x0f0f0f0f0f0f0f0f;
  for (int size = 4; size > 0; size /= 2, mask ^= mask << size) {
    for (int i = 0; i < 8; ++i) {
      if ((i & size) != 0) continue;
      const std::uint64_t difference = (words[i] >> size ^ words[i + size]) & mask;
      words[i] ^= difference << size;
      words[i + size] ^= difference;
    }
  }
}

// Restores the elements of one block. A shuffled block is [byte of the element][bit of that byte][element /
// 8], and must have eight spare bytes after it, because it is read a word at a time.
//
// Each step handles one byte of 64 elements. Before the transpose, words[b] holds bit b of all 64. After it,
// byte k of words[i] is the byte of element 8 k + i.
void unshuffle(const std::byte* block, Index elements, Index element_bytes, std::byte* out) {
  const Index row_bytes = elements / 8;
  for (Index column = 0; column < row_bytes; column += 8) {
    const Index columns = std::min<Index>(8, row_bytes - column);
    for (Index byte = 0; byte < element_bytes; ++byte) {
      std::uint64_t words[8];
      for (Index bit = 0; bit < 8; ++bit)
        std::memcpy(&words[bit], block + (8 * byte + bit) * row_bytes + column, 8);
      transpose_bits(words);
      std::byte* target = out + 8 * column * element_bytes + byte;
      for (Index k = 0; k < columns; ++k) {
        for (std::uint64_t& word : words) {
          *target = static_cast<std::byte>(word);
          target += element_bytes;
          word >>= 8;
        }
      }
    }
  }
}

// Decompresses one block. Returns false unless that fills `block` exactly.
bool expand(Bitshuffle::Codec codec, std::span<const std::byte> packed, std::span<std::byte> block) {
  if (codec == Bitshuffle::Codec::zstd) {
    return ZSTD_decompress(block.data(), block.size(), packed.data(), packed.size()) == block.size();
  }
  if (codec == Bitshuffle::Codec::lz4) {
    return LZ4_decompress_safe(reinterpret_cast<const char*>(packed.data()),
                               reinterpret_cast<char*>(block.data()), static_cast<int>(packed.size()),
                               static_cast<int>(block.size())) == std::ssize(block);
  }
  std::ranges::copy(packed, block.begin());
  return true;
}

}  // namespace

bool decode_bitshuffle(const Bitshuffle& filter, std::span<const std::byte> chunk, Range wanted,
                       std::span<std::byte> out) {
  // Takes a big-endian number of 4 or 8 bytes from the front of the chunk; -1 if the chunk is too short.
  const auto take_number = [&](Index bytes) {
    if (std::ssize(chunk) < bytes) return Index{-1};
    const auto* data = reinterpret_cast<const unsigned char*>(chunk.data());
    chunk = chunk.subspan(bytes);
    return bytes == 8 ? Index{boost::endian::load_big_s64(data)} : Index{boost::endian::load_big_s32(data)};
  };
  const Index size = filter.element_bytes;
  const bool compressed = filter.codec != Bitshuffle::Codec::none;
  Index block_elements = filter.block_elements;
  // A compressed chunk starts with its decoded size and its block size in bytes. Each block starts with its
  // compressed size.
  if (compressed) {
    if (take_number(8) != std::ssize(out)) return false;
    block_elements = take_number(4) / size;
  }
  // The filter's own default: 8 KiB, in whole groups of 8 elements, and at least 128 elements.
  if (block_elements == 0) block_elements = std::max<Index>(128, 8192 / size / 8 * 8);
  if (block_elements < 0 || block_elements % 8 != 0) return false;

  // The last block may be shorter. Up to 7 elements that fill no group of 8 follow it unshuffled.
  const Index shuffled = std::ssize(out) / size / 8 * 8;
  std::vector<std::byte> block(std::min(block_elements, shuffled) * size + 8);
  for (Index first = 0; first < shuffled; first += block_elements) {
    const Index elements = std::min(block_elements, shuffled - first);
    const Index length = compressed ? take_number(4) : elements * size;
    if (length < 0 || length > std::ssize(chunk)) return false;
    if (wanted.overlaps({first, first + elements})) {
      if (!expand(filter.codec, chunk.first(length), std::span(block).first(elements * size))) return false;
      unshuffle(block.data(), elements, size, &out[first * size]);
    }
    chunk = chunk.subspan(length);
  }
  const std::span<std::byte> remainder = out.subspan(shuffled * size);
  if (chunk.size() < remainder.size()) return false;
  std::ranges::copy(chunk.first(remainder.size()), remainder.begin());
  return true;
}

}  // namespace beamsift::io
