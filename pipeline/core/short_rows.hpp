#pragma once

// Copies between whole spectra and heaps. A row of one of MeerKAT's heaps is 16 bytes, and 768 beams have 160
// million such rows a second, so a call of memcpy for each would take several cores.

#include <cstring>

#include "pipeline/core/source.hpp"

namespace beamsift {

// How many spectra to copy for one heap before going on to the next heap. A heap's rows then fill whole cache
// lines, and the spectra of 1,024 channels stay in the first-level cache until all heaps have had their turn.
constexpr Index kSpectraPerTurn = 16;

// Copies `count` rows of `row_bytes` each. The rows of `from` and `to` must not overlap.
inline void copy_short_rows(Rows from, Rows to, Index count, Index row_bytes) {
  const auto copy = [&](auto bytes) {
    for (Index row = 0; row < count; ++row) std::memcpy(to[row], from[row], bytes);
  };
  // A copy of a constant size compiles to a few instructions.
  if (row_bytes == 16) return copy(std::integral_constant<std::size_t, 16>());
  if (row_bytes == 32) return copy(std::integral_constant<std::size_t, 32>());
  if (row_bytes == 64) return copy(std::integral_constant<std::size_t, 64>());
  copy(row_bytes);
}

}  // namespace beamsift
