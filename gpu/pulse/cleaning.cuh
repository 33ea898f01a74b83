#pragma once

// What the GPU's kernels for pipeline/pulse/cleaning/ share: a launch for its steps, and wide loads of a
// channel's samples.

#include "gpu/device/launch.cuh"
#include "pipeline/pulse/cleaning/cleaning.hpp"

namespace beamsift::gpu {

// Each thread runs the step for one item: a channel or a spectrum of one beam.
template <void (*Step)(const Cleaning&, Index)>
__global__ void step_kernel(Cleaning cleaning, Index count) {
  if (thread_index() < count) Step(cleaning, thread_index());
}

template <void (*Step)(const Cleaning&, Index)>
void run_step(const LaunchTarget& where, const Cleaning& cleaning, Index count) {
  launch(where, count, step_kernel<Step>, cleaning, count);
}

// In each beam that has a common mode, fits that to each channel, and writes the slices without it.
void fit_common_modes(const LaunchTarget& where, const Cleaning& cleaning);

// Writes Cleaning::eighths, in the beams that the measurement does not skip.
void sum_eighths(const LaunchTarget& where, const Cleaning& cleaning);

// `Count` consecutive samples of a row of ChannelRows, as they lie in memory.
template <class Sample, int Count>
struct alignas(Count * sizeof(Sample) < 16 ? Count * sizeof(Sample) : 16) RowPiece {
  static constexpr int kWords = Count * sizeof(Sample) / 4;
  std::uint32_t words[kWords];

  // `time` is a multiple of Count.
  __device__ static RowPiece at(const ChannelRows& rows, Index item, int time) {
    return *reinterpret_cast<const RowPiece*>(rows.row<Sample>(item) + time);
  }

  // A byte is put under the exponent of 2^23, where a float's last bit is worth 1. That is several times
  // faster than a conversion.
  __device__ float operator[](int i) const {
    constexpr unsigned kTwoTo23 = 0x4b000000;
    if constexpr (sizeof(Sample) == 1) {
      return __uint_as_float(__byte_perm(words[i / 4], kTwoTo23, 0x7540 + i % 4)) - __uint_as_float(kTwoTo23);
    } else {
      return __uint_as_float(words[i]);
    }
  }

  // A sample plus kRaise. For a byte that takes one instruction, which puts it under the exponent of 256.
  static constexpr float kRaise = sizeof(Sample) == 1 ? 256 : 0;
  __device__ float raised(int i) const {
    if constexpr (sizeof(Sample) > 1) return __uint_as_float(words[i]);
    const unsigned weights = 0x8000U << i % 2 * 16;
    const unsigned word = words[i / 4];
    return __uint_as_float(i % 4 < 2 ? __dp2a_lo(weights, word, __float_as_uint(kRaise))
                                     : __dp2a_hi(weights, word, __float_as_uint(kRaise)));
  }

  // Gives the samples, with NaN for those whose bit of `missing` is set.
  __device__ void unpack(std::uint32_t missing, float (&samples)[Count]) const {
#pragma unroll
    for (int i = 0; i < Count; ++i) samples[i] = (*this)[i];
    if (missing << (32 - Count) == 0) return;
#pragma unroll
    for (int i = 0; i < Count; ++i) samples[i] = (missing >> i & 1) != 0 ? NAN : samples[i];
  }
};

}  // namespace beamsift::gpu
