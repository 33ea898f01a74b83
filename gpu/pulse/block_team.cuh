#pragma once

#include "gpu/pulse/cleaning.cuh"

namespace beamsift::gpu {

// A block as a team. pipeline/pulse/cleaning/team.hpp states the contract. Its loops are unrolled `Unrolled`
// times.
template <int Unrolled>
class BlockTeam {
 public:
  static constexpr int kAtOnce = 4;

  // Room for one value from each warp. There are two, which combine() uses in turn, so that a warp can write
  // the next while another still reads the last.
  struct Mail {
    double values[2][kBlockWarps][3];
  };

  __device__ explicit BlockTeam(Mail& mail) : mail_(mail) {}

  template <class Body>
  __device__ void for_each(int count, const Body& body) {
    workers_ = count < static_cast<int>(blockDim.x) ? count : static_cast<int>(blockDim.x);
#pragma unroll Unrolled
    for (auto i = static_cast<int>(threadIdx.x); i < count; i += static_cast<int>(blockDim.x)) body(i);
  }
  template <class Body>
  __device__ void for_each(int rows, int columns, const Body& body) {
    for_each(rows * columns, [&](int i) { body(i / columns, i % columns); });
  }
  __device__ void sync() const { __syncthreads(); }

  // Most loops keep only a few threads at work, so the others are left out, to save steps.
  template <class T, class Join>
  __device__ T combine(T value, const Join& join) {
    static_assert(sizeof(T) <= sizeof(mail_.values[0][0]));
    turn_ ^= 1;
    const auto of_warp = [&](int warp) -> T& { return *reinterpret_cast<T*>(mail_.values[turn_][warp]); };
    const int warp = static_cast<int>(threadIdx.x) / kWarpThreads;
    if (warp == 0 || warp * kWarpThreads < workers_) {
#pragma unroll 1
      for (int mask = 1; mask < kWarpThreads && mask < workers_; mask *= 2)
        value = join(value, of_partner_lane(value, mask));
      if (lane_index() == 0) of_warp(warp) = value;
    }
    sync();
    value = of_warp(0);
#pragma unroll 1
    for (int other = 1; other * kWarpThreads < workers_; ++other) value = join(value, of_warp(other));
    return value;
  }

  __device__ void prefetch(const void* address) const { gpu::prefetch(address); }
  __device__ int take_place(int* counter) const { return atomicAdd(counter, 1); }

 private:
  Mail& mail_;
  int turn_ = 0;
  int workers_ = 0;  // the threads that had work in the last loop
};

}  // namespace beamsift::gpu
