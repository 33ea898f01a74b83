#pragma once

// Decodes bitshuffle, the compression of Breakthrough Listen's HDF5 files. Bitshuffle cuts an HDF5 chunk into
// blocks, regroups each block so that the same bit of all its elements lies together, and then compresses it.
// Decoding it here needs no HDF5 plugin, and can use every thread.

#include <cstddef>
#include <span>

#include "pipeline/core/range.hpp"

namespace beamsift::io {

// The parameters of HDF5 filter 32008.
struct Bitshuffle {
  enum class Codec { none = 0, lz4 = 2, zstd = 3 };
  Index element_bytes = 4;
  Index block_elements = 0;  // 0 for the filter's default; a compressed HDF5 chunk states its own
  Codec codec = Codec::lz4;
};

// Decodes one HDF5 chunk into `out`, which has the chunk's decoded size. Blocks that hold none of the
// `wanted` elements are skipped, and their part of `out` is left as it was. Returns false if the chunk is
// damaged. Any thread may call this.
[[nodiscard]] bool decode_bitshuffle(const Bitshuffle& filter, std::span<const std::byte> chunk, Range wanted,
                                     std::span<std::byte> out);

}  // namespace beamsift::io
