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
template <class Integer>
struct RangeOf {
  Integer begin = 0;
  Integer end = 0;

  constexpr Integer size() const { return end > begin ? end - begin : 0; }
  constexpr bool empty() const { return end <= begin; }
  constexpr bool contains(Integer value) const { return value >= begin && value < end; }
  constexpr RangeOf shifted(Integer by) const { return {begin + by, end + by}; }
  // Extends both ends by `by`.
  constexpr RangeOf widened(Integer by) const { return {begin - by, end + by}; }
  // The intersection, which may be empty with `end` below `begin`.
  constexpr RangeOf within(RangeOf other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  // The smallest range that covers both. An empty range counts with its two ends.
  constexpr RangeOf hull(RangeOf other) const {
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  constexpr bool overlaps(RangeOf other) const { return !within(other).empty(); }
  // The indices of the blocks of `unit` elements that this range touches, where block 0 starts at 0.
  constexpr RangeOf blocks(Integer unit) const {
    return {begin / unit - (begin % unit < 0 ? 1 : 0), end / unit + (end % unit > 0 ? 1 : 0)};
  }
  // The elements of these blocks. So blocks(n).scaled(n) rounds a range outwards to multiples of n.
  constexpr RangeOf scaled(Integer unit) const { return {begin * unit, end * unit}; }
  constexpr bool operator==(const RangeOf& other) const { return begin == other.begin && end == other.end; }
};
using Range = RangeOf<Index>;
// For places within one chunk, in kernels. A GPU takes twice the registers and instructions for an Index.
using IntRange = RangeOf<int>;

// A rectangle of one beam's samples.
struct Region {
  Range spectra;
  Range channels;
};

}  // namespace beamsift
