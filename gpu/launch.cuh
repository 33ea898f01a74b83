#pragma once

#include <cstdint>

#include "gpu/runtime.hpp"

namespace beamsift::gpu {

constexpr int kBlockThreads = 256;
constexpr int kWarpThreads = 32;
constexpr int kBlockWarps = kBlockThreads / kWarpThreads;
constexpr unsigned kWholeWarp = 0xffffffffU;

// The few kernels that fill the card for long give way to the others, which a host thread is waiting for.
enum class Pace { urgent, bulk };

// Runs at least `threads` threads, in blocks of `BlockThreads`.
template <int BlockThreads = kBlockThreads, Pace Kind = Pace::urgent, class... Parameters, class... Arguments>
void launch(const Stream& stream, Index threads, void (*kernel)(Parameters...), Arguments... arguments) {
  if (threads == 0) return;
  cudaLaunchAttribute lowest{};
  lowest.id = cudaLaunchAttributePriority;
  cudaLaunchConfig_t config{};
  config.gridDim = static_cast<unsigned>(ceil_div(threads, BlockThreads));
  config.blockDim = BlockThreads;
  config.stream = stream.get();
  config.attrs = &lowest;
  config.numAttrs = Kind == Pace::bulk ? 1 : 0;
  const auto start = [&](Parameters... parameters) {
    void* addresses[] = {&parameters...};
    return cudaLaunchKernelExC(&config, reinterpret_cast<const void*>(kernel), addresses);
  };
  check(start(arguments...), "starting a kernel");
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

#if __CUDA_ARCH__ >= 800
__device__ inline int warp_sum(int value) { return __reduce_add_sync(kWholeWarp, value); }
#endif

template <class T>
__device__ T warp_max(T value) {
  for (int mask = kWarpThreads / 2; mask > 0; mask /= 2) {
    const T other = __shfl_xor_sync(kWholeWarp, value, mask);
    value = other > value ? other : value;
  }
  return value;
}

// CUDA's atomics know 64 bits only by this name.
__device__ inline unsigned long long* as_atomic(std::uint64_t* word) {
  return reinterpret_cast<unsigned long long*>(word);
}

}  // namespace beamsift::gpu
