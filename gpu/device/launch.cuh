#pragma once

// What every kernel file uses: launching a kernel, finding a thread's place in the launch, and sums over a
// warp. All launches are one-dimensional. A lane is one of the 32 threads of a warp.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>

#include "gpu/device/runtime.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::gpu {

// The usual size of a block. It is a conventional choice, not a measured one.
constexpr int kBlockThreads = 256;
constexpr int kWarpThreads = 32;
constexpr int kBlockWarps = kBlockThreads / kWarpThreads;
constexpr unsigned kWholeWarp = 0xffffffffU;  // the mask of all lanes, for shuffles and votes

// The shape of a launch: `count` blocks of `threads` threads.
struct Blocks {
  Index count;
  int threads = kBlockThreads;
  Pace pace = Pace::urgent;
};

// Throws DeviceError for a launch that the oldest card (compute capability 7.5) might refuse, even if this
// card would take it. A block has 65,536 registers and a thread up to 255, so kBlockThreads threads always
// fit. A larger block is sure to fit only if the compiler knew its size. tests/cli/test_kernel_limits.py
// checks what the kernels themselves need.
inline void require_portable(Blocks blocks, const void* kernel) {
  constexpr int kMostThreads = 1024;
  const auto refuse = [&](const char* fault) {
    throw DeviceError("a launch of " + std::to_string(blocks.count) + " blocks of " +
                      std::to_string(blocks.threads) + " threads " + fault);
  };
  if (blocks.count < 0 || blocks.count > std::numeric_limits<int>::max() || blocks.threads > kMostThreads)
    refuse("is past the limits of a GPU");
  if (blocks.threads <= kBlockThreads) return;
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "starting a kernel");
  if (attributes.maxThreadsPerBlock != blocks.threads) refuse("needs __launch_bounds__ of that size");
}

// Queues a kernel on the target's stream, and does not wait for it. No blocks means no launch. Throws
// DeviceError if the kernel cannot start. It avoids the <<< >>> syntax so that clang-tidy can read the kernel
// files as plain C++.
template <class... Parameters, class... Arguments>
void launch(const LaunchTarget& where, Blocks blocks, void (*kernel)(Parameters...), Arguments... arguments) {
  if (blocks.count == 0) return;
  select(where.card);
  require_portable(blocks, reinterpret_cast<const void*>(kernel));
  cudaLaunchAttribute priority{};
  priority.id = cudaLaunchAttributePriority;
  priority.val.priority = static_cast<int>(blocks.pace);
  cudaLaunchConfig_t config{};
  config.gridDim = static_cast<unsigned>(blocks.count);
  config.blockDim = blocks.threads;
  config.stream = where.stream.get();
  config.attrs = &priority;
  config.numAttrs = blocks.pace == Pace::urgent ? 0 : 1;  // that is the stream's own
  // CUDA copies arguments by address, so they are first converted to the types of the kernel's parameters.
  const auto start = [&](Parameters... parameters) {
    void* addresses[] = {&parameters...};
    return cudaLaunchKernelExC(&config, reinterpret_cast<const void*>(kernel), addresses);
  };
  check(start(arguments...), "starting a kernel");
}

// Blocks with at least `threads` threads in all, for a kernel whose warps do not work together. If the warps
// are few, the blocks are made smaller, so that they spread over every multiprocessor.
inline Blocks spread(const LaunchTarget& where, Index threads, Pace pace = Pace::urgent) {
  const Index warps = ceil_div(threads, kWarpThreads);
  const Index per_block = std::clamp<Index>(warps / where.multiprocessors, 1, kBlockWarps);
  return {ceil_div(warps, per_block), static_cast<int>(per_block) * kWarpThreads, pace};
}

// Launches at least `threads` threads, in whole warps, so the kernel must test its index against the real
// count.
template <class... Parameters, class... Arguments>
void launch(const LaunchTarget& where, Index threads, void (*kernel)(Parameters...), Arguments... arguments) {
  launch(where, spread(where, threads), kernel, arguments...);
}

inline Index address_bits(const void* address) { return reinterpret_cast<Index>(address); }

// Calls `visit` with a zero word of 16, 4 or 1 bytes: the widest whose size divides all the addresses and
// sizes that the caller has combined in `bits` by bitwise or.
template <class Visitor>
void with_widest_word(Index bits, const Visitor& visit) {
  if (bits % 16 == 0) return visit(uint4{});
  if (bits % 4 == 0) return visit(std::uint32_t{});
  return visit(std::uint8_t{});
}

// The thread's and the warp's numbers in the whole launch, and the thread's lane in its warp.
__device__ inline Index thread_index() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline Index warp_index() { return thread_index() / kWarpThreads; }
__device__ inline int lane_index() { return static_cast<int>(threadIdx.x) % kWarpThreads; }
// The warp's number in its block. The shuffle tells the compiler that the warp cannot diverge on it.
__device__ inline int uniform_warp() {
  return __shfl_sync(kWholeWarp, static_cast<int>(threadIdx.x) / kWarpThreads, 0);
}

// Keeps an address in the card's memory in registers. Otherwise the compiler may work it out again at every
// use.
template <class T>
__device__ T* in_registers(T* address) {
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address) != 0);
  return address;
}

// Starts to bring that memory into the card's shared cache.
__device__ inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// If `wanted`, starts to copy 4 or 16 bytes from the card's memory to shared memory. From compute capability
// 8.0 on, they do not pass through registers, so any number of copies can be in flight.
template <class T>
__device__ void start_copy(T* shared, const T* source, bool wanted) {
#if __CUDA_ARCH__ >= 800
  const auto target = static_cast<unsigned>(__cvta_generic_to_shared(shared));
  if (wanted && sizeof(T) == 4)
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(target), "l"(source));
  if (wanted && sizeof(T) == 16)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(source));
#else
  if (wanted) *shared = __ldg(source);
#endif
}

// Waits for the copies that this thread has started.
__device__ inline void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// A value that is made of whole words, with exchange(word) in the place of each.
template <class T, class Exchange>
__device__ T exchanged(T value, const Exchange& exchange) {
  unsigned words[sizeof(T) / 4];
  static_assert(sizeof(words) == sizeof(T));
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (unsigned& word : words) word = exchange(word);
  memcpy(static_cast<void*>(&value), words, sizeof(T));
  return value;
}

// The value that a lane holds. All lanes must call it.
template <class T>
__device__ T of_lane(const T& value, int lane) {
  return exchanged(value, [lane](unsigned word) { return __shfl_sync(kWholeWarp, word, lane); });
}

// The value that the lane holds whose number differs from this lane's by `mask`. All of `lanes` must call it.
template <class T>
__device__ T of_partner_lane(const T& value, int mask, unsigned lanes = kWholeWarp) {
  return exchanged(value, [=](unsigned word) { return __shfl_xor_sync(lanes, word, mask); });
}

// The sum of a value over the warp. All 32 lanes must call it, as they must warp_max() and warp_scan(). Every
// lane gets exactly the same result, so a branch on it does not diverge.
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

// From compute capability 8.0 on, one instruction does this for integers.
#if __CUDA_ARCH__ >= 800
__device__ inline int warp_sum(int value) { return __reduce_add_sync(kWholeWarp, value); }
__device__ inline int warp_max(int value) { return __reduce_max_sync(kWholeWarp, value); }
#endif

// CUDA's 64-bit atomics take unsigned long long, which is a different type from std::uint64_t on Linux.
__device__ inline unsigned long long* as_atomic(std::uint64_t* word) {
  return reinterpret_cast<unsigned long long*>(word);
}

}  // namespace beamsift::gpu
