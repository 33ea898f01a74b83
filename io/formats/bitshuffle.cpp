#include "io/formats/bitshuffle.hpp"

#include <lz4.h>
#include <zstd.h>

#include <boost/endian/conversion.hpp>
#include <cstring>
#include <utility>

namespace beamsift::io {
namespace {

// A chunk is read this many bytes at a time, which are then still in the processor's cache to be decoded.
constexpr Index kChunkReadBytes = 128 << 10;
// A bookmark is kept for about this many decoded bytes, so a small read decodes from within one such read.
constexpr Index kBookmarkBytes = kChunkReadBytes / 2;

// Takes a chunk's bytes in order.
class ChunkReader {
 public:
  explicit ChunkReader(const StoredChunk& chunk) : chunk_(chunk) {}

  // Returns the next `count` bytes, which last until the next call, or null if the chunk lacks them.
  const std::byte* take(Index count) {
    if (count < 0 || count > chunk_.size - offset) return nullptr;
    if (offset < held_.begin || offset + count > held_.end) {
      held_ = Range{offset, offset + std::max(count, kChunkReadBytes)}.within({0, chunk_.size});
      buffer_.resize(std::max(std::ssize(buffer_), held_.size()));
      if (!chunk_.read(offset, std::span(buffer_).first(held_.size()))) return nullptr;
    }
    return buffer_.data() + (std::exchange(offset, offset + count) - held_.begin);
  }
  // Returns a big-endian number of 4 or 8 bytes, or -1 if the chunk lacks them.
  Index take_number(Index bytes) {
    const auto* data = reinterpret_cast<const unsigned char*>(take(bytes));
    if (data == nullptr) return -1;
    return bytes == 8 ? Index{boost::endian::load_big_s64(data)} : Index{boost::endian::load_big_s32(data)};
  }

  Index offset = 0;  // of the next byte

 private:
  const StoredChunk& chunk_;
  Range held_;
  std::vector<std::byte> buffer_;
};

// Sixteen bytes, which every processor that beamsift runs on has instructions for.
using Word = std::uint64_t __attribute__((vector_size(16)));
constexpr Index kWordBytes = sizeof(Word);

// Transposes sixteen matrices of 8 x 8 bits at once. Matrix k is byte k of each of the eight words, so bit j
// of that byte of words[i] trades places with bit i of that byte of words[j]. The three rounds swap the
// off-diagonal squares of 4, 2 and 1 bits.
inline void transpose_bits(Word (&words)[8]) {
  std::uint64_t mask = 0x0f0f0f0f0f0f0f0f;
  for (int size = 4; size > 0; size /= 2, mask ^= mask << size) {
    for (int i = 0; i < 8; ++i) {
      if ((i & size) != 0) continue;
      const Word difference = (words[i] >> size ^ words[i + size]) & mask;
      words[i] ^= difference << size;
      words[i + size] ^= difference;
    }
  }
}

// Turns [row][column] into [column][row]. The compiler vectorises this where it knows the number of rows.
inline void interleave(const std::byte* __restrict input, Index rows, Index pitch, Index columns,
                       std::byte* __restrict out) {
  for (Index column = 0; column < columns; ++column) {
    for (Index row = 0; row < rows; ++row) out[column * rows + row] = input[row * pitch + column];
  }
}

// Transposes the bits of each column of eight rows of bytes. It works a word at a time, so it reads part of
// a word past the last row, and `out` has a pitch of whole words.
void transpose_rows(const std::byte* __restrict rows, Index row_bytes, Word* __restrict out) {
  const Index pitch = ceil_div(row_bytes, kWordBytes);
  for (Index column = 0; column < pitch; ++column) {
    Word words[8];
    for (Index bit = 0; bit < 8; ++bit)
      std::memcpy(&words[bit], rows + bit * row_bytes + kWordBytes * column, kWordBytes);
    transpose_bits(words);
    for (Index i = 0; i < 8; ++i) out[i * pitch + column] = words[i];
  }
}

// Restores the elements of blocks of up to so many elements. A block goes through these orders:
//
//   shuffled      [byte of the element][bit of that byte][element / 8], with a bit for each element
//   transposed_   [element % 8][element / 8], for one byte of the element at a time
//   planes_       [byte of the element][element]
class Unshuffler {
 public:
  Unshuffler(Index most_elements, Index element_bytes)
      : element_bytes_(element_bytes),
        shuffled_(most_elements * element_bytes + kWordBytes),
        transposed_(8 * ceil_div(most_elements / 8, kWordBytes)),
        planes_(most_elements * element_bytes) {}

  // Where the caller puts a shuffled block.
  std::span<std::byte> block(Index elements) { return std::span(shuffled_).first(elements * element_bytes_); }

  void restore(Index elements, std::byte* out) {
    const Index row_bytes = elements / 8;
    for (Index byte = 0; byte < element_bytes_; ++byte) {
      transpose_rows(&shuffled_[byte * elements], row_bytes, transposed_.data());
      interleave(std::as_bytes(std::span(transposed_)).data(), 8, round_up(row_bytes, kWordBytes), row_bytes,
                 &planes_[byte * elements]);
    }
    if (element_bytes_ == 4) return interleave(planes_.data(), 4, elements, elements, out);
    if (element_bytes_ == 2) return interleave(planes_.data(), 2, elements, elements, out);
    if (element_bytes_ == 1) return interleave(planes_.data(), 1, elements, elements, out);
    interleave(planes_.data(), element_bytes_, elements, elements, out);
  }

 private:
  Index element_bytes_;
  std::vector<std::byte> shuffled_;
  std::vector<Word> transposed_;
  std::vector<std::byte> planes_;
};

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

StoredChunk StoredChunk::in_memory(std::span<const std::byte> bytes) {
  return {std::ssize(bytes), [bytes](Index offset, std::span<std::byte> out) {
            std::ranges::copy(bytes.subspan(offset, out.size()), out.begin());
            return true;
          }};
}

bool decode_bitshuffle(const Bitshuffle& filter, StoredChunk& chunk, Range wanted, std::span<std::byte> out) {
  ChunkReader reader(chunk);
  const Index size = filter.element_bytes;
  const bool compressed = filter.codec != Bitshuffle::Codec::none;
  Index block_elements = filter.block_elements;
  // A compressed chunk starts with its decoded size and its block size in bytes. Each block starts with its
  // compressed size.
  if (compressed) {
    if (reader.take_number(8) != std::ssize(out)) return false;
    block_elements = reader.take_number(4) / size;
  }
  // The filter's own default: 8 KiB, in whole groups of 8 elements, and at least 128 elements.
  if (block_elements == 0) block_elements = std::max<Index>(128, 8192 / size / 8 * 8);
  if (block_elements < 0 || block_elements % 8 != 0) return false;

  // The last block may be shorter. Up to 7 elements that fill no group of 8 follow it unshuffled.
  const Index shuffled = std::ssize(out) / size / 8 * 8;
  Unshuffler unshuffler(std::min(block_elements, shuffled), size);
  // Bookmark i is the start of the block whose first element is i * spacing.
  const Index spacing = block_elements * ceil_div(kBookmarkBytes, block_elements * size);
  std::vector<std::uint32_t>& bookmarks = chunk.bookmarks;
  Index first = 0;
  if (!bookmarks.empty()) {
    const Index nearest = std::clamp<Index>(wanted.begin / spacing, 0, std::ssize(bookmarks) - 1);
    first = nearest * spacing;
    reader.offset = bookmarks[nearest];
  }
  for (; first < shuffled; first += block_elements) {
    if (first >= wanted.end) return true;
    if (first == std::ssize(bookmarks) * spacing) bookmarks.push_back(reader.offset);
    const Index elements = std::min(block_elements, shuffled - first);
    const Index length = compressed ? reader.take_number(4) : elements * size;
    const std::byte* packed = reader.take(length);
    if (packed == nullptr) return false;
    if (!wanted.overlaps({first, first + elements})) continue;
    if (!expand(filter.codec, std::span(packed, length), unshuffler.block(elements))) return false;
    unshuffler.restore(elements, &out[first * size]);
  }
  const std::span<std::byte> remainder = out.subspan(shuffled * size);
  if (remainder.empty()) return true;
  const std::byte* unshuffled = reader.take(std::ssize(remainder));
  if (unshuffled != nullptr) std::copy_n(unshuffled, remainder.size(), remainder.begin());
  return unshuffled != nullptr;
}

}  // namespace beamsift::io
