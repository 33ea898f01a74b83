#pragma once

// Values that a thread loads or stores in one piece.

namespace beamsift::gpu {

template <class T, int Count>
struct alignas(Count * sizeof(T) < 16 ? Count * sizeof(T) : 16) Packed {
  T values[Count];
};

}  // namespace beamsift::gpu
