#pragma once

#include <algorithm>
#include <cstdint>

#include "gpu/device/runtime.hpp"

namespace beamsift::gpu {

constexpr int kBlockThreads = 256;
constexpr int kWarpThreads = 32;
constexpr int kBlockWarps = kBlockThreads / kWarpThreads;
constexpr unsigned kWholeWarp = 0xffffffffU;

// The few kernels that fill the card for long give way to the others, which a host thread is waiting for.
enum class Pace { urgent, bulk };

struct Blocks {
  Index count;
  int threads = kBlockThreads;
  Pace pace = Pace::urgent;
};

template <class... Parameters, class... Arguments>
void launch(const LaunchTarget& where, Blocks blocks, void (*kernel)(Parameters...), Arguments... arguments) {
  if (blocks.count == 0) return;
  select(where.card);
  cudaLaunchAttribute lowest{};
  lowest.id = cudaLaunchAttributePriority;
  cudaLaunchConfig_t config{};
  config.gridDim = static_cast<unsigned>(blocks.count);
  config.blockDim = blocks.threads;
  config.stream = where.stream.get();
  config.attrs = &lowest;
  config.numAttrs = blocks.pace == Pace::bulk ? 1 : 0;
  const auto start = [&](Parameters... parameters) {
    void* addresses[] = {&parameters...};
    return cudaLaunchKernelExC(&config, reinterpret_cast<const void*>(kernel), addresses);
  };
  check(start(arguments...), "starting a kernel");
}

// For a kernel whose warps work alone. If they are few, smaller blocks spread them over every multiprocessor.
inline Blocks spread(const LaunchTarget& where, Index threads, Pace pace = Pace::urgent) {
  const Index warps = ceil_div(threads, kWarpThreads);
  const Index per_block = std::clamp<Index>(warps / where.multiprocessors, 1, kBlockWarps);
  return {ceil_div(warps, per_block), static_cast<int>(per_block) * kWarpThreads, pace};
}

// Runs at least that many threads, in whole warps.
template <class... Parameters, class... Arguments>
void launch(const LaunchTarget& where, Index threads, void (*kernel)(Parameters...), Arguments... arguments) {
  launch(where, spread(where, threads), kernel, arguments...);
}

inline Index address_bits(const void* address) { return reinterpret_cast<Index>(address); }

// Calls `visit` with the widest word that divides every address and size or-ed into `bits`.
template <class Visitor>
void with_widest_word(Index bits, const Visitor& visit) {
  if (bits % 16 == 0) return visit(uint4{});
  if (bits % 4 == 0) return visit(std::uint32_t{});
  return visit(std::uint8_t{});
}

__device__ inline Index thread_index() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline Index warp_index() { return thread_index() / kWarpThreads; }
__device__ inline int lane_index() { return static_cast<int>(threadIdx.x) % kWarpThreads; }

// Every lane gets the same bits, so branches on the result do not diverge.
template <class T>
__device__ T warp_sum(T value) {
  for (int mask = kWarpThreads / 2; mask > 0; mask /= 2) value += __shfl_xor_sync(kWholeWarp, value, mask);
  return value;
}

template <class T>
__device__ T warp_max(T value) {
  for (int mask = kWarpThreads / 2; mask > 0; mask /= 2) {
    const T other = __shfl_xor_sync(kWholeWarp, value, mask);
    value = other > value ? other : value;
  }
  return value;
}

// The sum over this lane and those before it.
template <class T>
__device__ T warp_scan(T value) {
  for (int distance = 1; distance < kWarpThreads; distance *= 2) {
    const T earlier = __shfl_up_sync(kWholeWarp, value, distance);
    if (lane_index() >= distance) value += earlier;
  }
  return value;
}

#if __CUDA_ARCH__ >= 800
__device__ inline int warp_sum(int value) { return __reduce_add_sync(kWholeWarp, value); }
__device__ inline int warp_max(int value) { return __reduce_max_sync(kWholeWarp, value); }
#endif

// CUDA's atomics know 64 bits only by this name.
__device__ inline unsigned long long* as_atomic(std::uint64_t* word) {
  return reinterpret_cast<unsigned long long*>(word);
}

}  // namespace beamsift::gpu
