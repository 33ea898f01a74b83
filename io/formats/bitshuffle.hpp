#pragma once

// Decodes bitshuffle, the compression of Breakthrough Listen's HDF5 files. Bitshuffle cuts an HDF5 chunk into
// blocks, regroups each block so that the same bit of all its elements lies together, and then compresses it.
// Decoding it here needs no HDF5 plugin, and can use every thread.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift::io {

// The parameters of HDF5 filter 32008.
struct Bitshuffle {
  enum class Codec { none = 0, lz4 = 2, zstd = 3 };
  Index element_bytes = 4;
  Index block_elements = 0;  // 0 for the filter's default; a compressed HDF5 chunk states its own
  Codec codec = Codec::lz4;
};

// An HDF5 chunk as it is stored, in memory or in a file.
struct StoredChunk {
  // The bytes must outlive the result.
  static StoredChunk in_memory(std::span<const std::byte> bytes);

  Index size = 0;
  // Copies bytes from an offset in the chunk, and returns false if it cannot.
  std::function<bool(Index offset, std::span<std::byte> bytes)> read;
  // A block can only be found by reading all before it. So the decoder notes here where some blocks start,
  // and goes straight to the nearest of them when it is given the same list again.
  std::vector<std::uint32_t> bookmarks;
};

// Decodes one HDF5 chunk into `out`, which has the chunk's decoded size. Blocks that hold none of the
// `wanted` elements are skipped, and their part of `out` is left as it was. Returns false if the chunk is
// damaged. Any thread may call this.
[[nodiscard]] bool decode_bitshuffle(const Bitshuffle& filter, StoredChunk& chunk, Range wanted,
                                     std::span<std::byte> out);

}  // namespace beamsift::io
