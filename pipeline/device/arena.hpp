#pragma once

#include <cstddef>

#include "pipeline/core/range.hpp"

namespace beamsift {

// Lays arrays out in one allocation. With no base it only counts, so the code that plans memory is
// the code that uses it.
class Arena {
 public:
  explicit Arena(std::byte* base = nullptr) : base_(base) {}

  template <class T>
  T* take(Index count) {
    const Index offset = bytes_;
    bytes_ += round_up(count * Index{sizeof(T)}, kAlignment);
    return base_ != nullptr ? reinterpret_cast<T*>(base_ + offset) : nullptr;
  }

  Index bytes() const { return bytes_; }

 private:
  static constexpr Index kAlignment = 256;
  std::byte* base_;
  Index bytes_ = 0;
};

}  // namespace beamsift
