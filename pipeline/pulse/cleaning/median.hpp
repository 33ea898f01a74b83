#pragma once

// Medians of a few values. They take a fixed sequence of steps, so they need no branch, and a GPU can keep
// the values in registers.

#include "pipeline/core/range.hpp"
#include "pipeline/samples/encoding.hpp"

namespace beamsift {

// Batcher's odd-even merge of every `Step`-th of `Count` values, whose two halves are sorted.
template <int Count, int Step>
BEAMSIFT_KERNEL inline void merge_halves(float* values) {
  const auto order = [&](int low) {
    const float least = lesser(values[low], values[low + Step]);
    values[low + Step] = greater(values[low + Step], values[low]);
    values[low] = least;
  };
  if constexpr (2 * Step < Count) {
    merge_halves<Count, 2 * Step>(values);
    merge_halves<Count, 2 * Step>(values + Step);
    for (int low = Step; low + Step < Count; low += 2 * Step) order(low);
  } else {
    order(0);
  }
}

// `Count` is a power of two, and no value is NaN.
template <int Count>
BEAMSIFT_KERNEL inline void sort_few(float* values) {
  if constexpr (Count > 1) {
    sort_few<Count / 2>(values);
    sort_few<Count / 2>(values + Count / 2);
    merge_halves<Count, 1>(values);
  }
}

// The two middle values of those that are not NaN. They are the same if their number is odd, and NaN if it is
// 0.
struct MiddleValues {
  float lower;
  float upper;
};

template <int Count>
BEAMSIFT_KERNEL inline MiddleValues middle_of(const float (&values)[Count]) {
  float sorted[Count];
  int present = 0;
  for (int i = 0; i < Count; ++i) {
    sorted[i] = lesser(values[i], INFINITY);
    present += std::isnan(values[i]) ? 0 : 1;
  }
  sort_few<Count>(sorted);
  if (present == Count) return {sorted[Count / 2 - 1], sorted[Count / 2]};
  MiddleValues middle{NAN, NAN};
  for (int i = 0; i < Count / 2; ++i) {
    if (2 * i < present) middle = {sorted[i], 2 * i + 1 < present ? sorted[i + 1] : sorted[i]};
  }
  return middle;
}

// The lower median.
template <int Count>
BEAMSIFT_KERNEL inline float median_of(const float (&values)[Count]) {
  return middle_of(values).lower;
}

}  // namespace beamsift
