#pragma once

// The integer type, intervals and rectangles in which all code counts spectra, channels and bytes.

#include <algorithm>
#include <cstdint>

namespace beamsift {

// Every count and index is signed, so that a difference or a position before the start needs no care.
using Index = std::int64_t;

constexpr Index kMebibyte = Index{1} << 20;

// Division by a positive divisor that rounds down, or up, for negative values too.
constexpr Index floor_div(Index value, Index divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}
constexpr Index ceil_div(Index value, Index divisor) { return -floor_div(-value, divisor); }
constexpr Index round_up(Index value, Index multiple) { return ceil_div(value, multiple) * multiple; }

// The half-open interval [begin, end). It is empty if `end` is not above `begin`.
struct Range {
  Index begin = 0;
  Index end = 0;

  constexpr Index size() const { return end > begin ? end - begin : 0; }
  constexpr bool empty() const { return end <= begin; }
  constexpr bool contains(Index value) const { return value >= begin && value < end; }
  constexpr Range shifted(Index by) const { return {begin + by, end + by}; }
  // Extends both ends by `by`.
  constexpr Range widened(Index by) const { return {begin - by, end + by}; }
  // The intersection, which may be empty with `end` below `begin`.
  constexpr Range within(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  // The smallest range that covers both. An empty range counts with its two ends.
  constexpr Range hull(Range other) const { return {std::min(begin, other.begin), std::max(end, other.end)}; }
  constexpr bool overlaps(Range other) const { return !within(other).empty(); }
  // The indices of the blocks of `unit` elements that this range touches, where block 0 starts at 0.
  constexpr Range blocks(Index unit) const { return {floor_div(begin, unit), ceil_div(end, unit)}; }
  // The elements of these blocks. So blocks(n).scaled(n) rounds a range outwards to multiples of n.
  constexpr Range scaled(Index unit) const { return {begin * unit, end * unit}; }
  constexpr bool operator==(const Range& other) const { return begin == other.begin && end == other.end; }
};

// A rectangle of one beam's samples.
struct Region {
  Range spectra;
  Range channels;
};

}  // namespace beamsift
