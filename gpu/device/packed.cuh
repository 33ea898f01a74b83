#pragma once

// Values that a thread loads, stores or adds in one piece.

namespace beamsift::gpu {

template <class T, int Count>
struct alignas(Count * sizeof(T) < 16 ? Count * sizeof(T) : 16) Packed {
  T values[Count];
};

// Often two 16-bit halves, of which the low one is the earlier sample.
using Word = unsigned;

__device__ inline Word word_of(int earlier, int later) {
  return static_cast<Word>(earlier) + (static_cast<Word>(later) << 16);
}
__device__ inline Word in_both(int value) { return word_of(value, value); }

// Half 0 or 1 of a word, taken as unsigned, plus `more`. That is one instruction.
__device__ inline int plus_half(Word word, int half, int more) {
  return static_cast<int>(__dp2a_lo(word, 1U << 8 * half, static_cast<unsigned>(more)));
}

}  // namespace beamsift::gpu
