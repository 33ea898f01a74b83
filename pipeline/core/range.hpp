#pragma once

#include <algorithm>
#include <cstdint>

namespace beamsift {

using Index = std::int64_t;

constexpr Index kMebibyte = Index{1} << 20;

// Integer division for a positive divisor, rounding the same way on both sides of zero.
constexpr Index floor_div(Index value, Index divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}
constexpr Index ceil_div(Index value, Index divisor) { return -floor_div(-value, divisor); }
constexpr Index round_up(Index value, Index multiple) { return ceil_div(value, multiple) * multiple; }

// The half-open interval [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;

  constexpr Index size() const { return end > begin ? end - begin : 0; }
  constexpr bool empty() const { return end <= begin; }
  constexpr bool contains(Index value) const { return value >= begin && value < end; }
  constexpr Range shifted(Index by) const { return {begin + by, end + by}; }
  constexpr Range widened(Index by) const { return {begin - by, end + by}; }
  constexpr Range within(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  constexpr Range hull(Range other) const { return {std::min(begin, other.begin), std::max(end, other.end)}; }
  constexpr bool overlaps(Range other) const { return !within(other).empty(); }
  // The indices of the `unit`-sized blocks that this range touches.
  constexpr Range blocks(Index unit) const { return {floor_div(begin, unit), ceil_div(end, unit)}; }
  constexpr Range scaled(Index unit) const { return {begin * unit, end * unit}; }
  constexpr bool operator==(const Range& other) const { return begin == other.begin && end == other.end; }
};

// A rectangle of one beam's samples.
struct Region {
  Range spectra;
  Range channels;
};

}  // namespace beamsift
