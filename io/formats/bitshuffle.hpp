#pragma once

#include <cstddef>
#include <span>

#include "pipeline/core/range.hpp"

namespace beamsift::io {

// The parameters of HDF5 filter 32008.
struct Bitshuffle {
  enum class Codec { none = 0, lz4 = 2, zstd = 3 };
  Index element_bytes = 4;
  Index block_elements = 0;  // 0 for the filter's default; a compressed chunk states its own
  Codec codec = Codec::lz4;
};

// Decodes one chunk into `out`, which has its raw size. Blocks that hold none of the `wanted` elements
// are skipped. False if the chunk is damaged.
[[nodiscard]] bool decode_bitshuffle(const Bitshuffle& filter, std::span<const std::byte> chunk, Range wanted,
                                     std::span<std::byte> out);

}  // namespace beamsift::io
