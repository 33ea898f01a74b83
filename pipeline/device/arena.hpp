#pragma once

// The layout of many arrays within one allocation of a back end's memory.

#include <cstddef>

#include "pipeline/core/range.hpp"

namespace beamsift {

// Hands out consecutive parts of the memory at `base`, which it does not own and never touches. Without a
// base it only counts bytes. So the same code runs twice: once to plan how much memory to allocate, and once
// to lay the arrays out in it.
class Arena {
 public:
  explicit Arena(std::byte* base = nullptr) : base_(base) {}

  // Reserves `count` elements, which are not initialised. Returns null if the arena only counts.
  template <class T>
  T* take(Index count) {
    const Index offset = bytes_;
    bytes_ += round_up(count * Index{sizeof(T)}, kAlignment);
    return base_ != nullptr ? reinterpret_cast<T*>(base_ + offset) : nullptr;
  }

  // The bytes taken so far, padding included.
  Index bytes() const { return bytes_; }

 private:
  // Every array gets the alignment that cudaMalloc would give it.
  static constexpr Index kAlignment = 256;
  std::byte* base_;
  Index bytes_ = 0;
};

}  // namespace beamsift
