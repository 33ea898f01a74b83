#pragma once

// What the kernels that write and sum rows share.

#include <type_traits>

#include "gpu/device/launch.cuh"
#include "pipeline/pulse/first_pass/partial_sums.hpp"

namespace beamsift::gpu {

// Once a warp has written a row's span, puts its tail before it, and keeps the new one.
__device__ inline void pass_tail(const RowStore& store, Index beam, RowPlace place, int length) {
  constexpr int kWordSamples = sizeof(uint4) / sizeof(std::int16_t);
  const auto copy = [words = place.tail / kWordSamples](const std::int16_t* source, std::int16_t* target) {
    for (int first = lane_index(); first < words; first += 2 * kWarpThreads) {
      const int second = first + kWarpThreads < words ? first + kWarpThreads : first;
      const uint4 both[] = {__ldcg(reinterpret_cast<const uint4*>(source) + first),
                            __ldcg(reinterpret_cast<const uint4*>(source) + second)};
      reinterpret_cast<uint4*>(target)[first] = both[0];
      if (second != first) reinterpret_cast<uint4*>(target)[second] = both[1];
    }
    __syncwarp();
  };
  std::int16_t* row = store.of(beam) + place.offset;
  std::int16_t* kept = store.tails_of(beam) + place.kept;
  copy(kept, row);
  copy(row + length, kept);
}

// Two successive samples of a row, the earlier in the low half.
using Pair = unsigned;

__device__ inline int earlier_of(Pair pair) { return static_cast<std::int16_t>(pair); }
__device__ inline int later_of(Pair pair) { return static_cast<int>(pair) >> 16; }
__device__ inline Pair pair_of(int earlier, int later) { return __byte_perm(earlier, later, 0x5410); }
__device__ inline Pair both(int value) { return pair_of(value, value); }

// A warp sums a tile of one row at a time. Each lane adds `Depth` pairs, a warp apart; in a tile of fewer
// pairs than lanes, the spare lanes repeat the first. Each lane also holds one term.
//
// A term at an odd place is read from the sample before it. Those terms are summed apart, and their sum is
// moved back by one sample, once. That leaves out their last samples, which the caller adds up.
template <int Depth>
class TileSummer {
 public:
  __device__ TileSummer(const RowStore& store, Index beam, int rung)
      : tile(Depth > 1 ? 2 * Depth * kWarpThreads : tile_of(store.span, rung)),
        active(Depth > 1 || 2 * lane_index() < tile),
        samples_(store.of(beam)),
        own_pair_(active ? lane_index() : 0) {}

  __device__ int left_out(Term term) const { return term % 2 != 0 ? __ldg(samples_ + (term + tile - 1)) : 0; }

  // The terms are those of `count` lanes from `first`.
  __device__ void add(Term term, int first, int count) {
    for (int i = 0; i < Depth; ++i) sums[i] = early_[i] = 0;
    const int end = first + count;
#pragma unroll 1
    for (; first + 4 <= end; first += 4) add_terms<4>(term, first);
    if (first + 2 <= end) add_terms<2>(term, first);
    if (count % 2 != 0) add_terms<1>(term, end - 1);
  }

  __device__ void finish(int all_left_out) {
    early_[Depth] = all_left_out;
    const int neighbour = Depth > 1 || 2 * (lane_index() + 1) < tile ? (lane_index() + 1) % kWarpThreads : 0;
    for (int i = 0; i < Depth; ++i) {
      const Pair next = __shfl_sync(kWholeWarp, lane_index() == 0 ? early_[i + 1] : early_[i], neighbour);
      sums[i] = __vadd2(sums[i], __funnelshift_r(early_[i], next, 16));
    }
  }

  __device__ int sample(int i) const { return i % 2 == 0 ? earlier_of(sums[i / 2]) : later_of(sums[i / 2]); }
  __device__ static int time_of(int i) { return 2 * (i / 2 * kWarpThreads + lane_index()) + i % 2; }

  int tile;
  bool active;
  Pair sums[Depth];

 private:
  // The sums wait on memory, so the loads of several terms are all started before the first is used.
  template <int Count>
  __device__ void add_terms(Term own, int first) {
    unsigned starts[Count];
    Pair values[Count][Depth];
    for (int term = 0; term < Count; ++term) {
      starts[term] = __shfl_sync(kWholeWarp, own, first + term);
      const Pair* source = reinterpret_cast<const Pair*>(samples_) + (starts[term] / 2 + own_pair_);
      for (Index i = 0; i < Depth; ++i) values[term][i] = __ldg(source + i * kWarpThreads);
    }
    for (int term = 0; term < Count; ++term) {
      for (int i = 0; i < Depth; ++i) {
        if (starts[term] % 2 == 0) {
          sums[i] = __vadd2(sums[i], values[term][i]);
        } else {
          early_[i] = __vadd2(early_[i], values[term][i]);
        }
      }
    }
  }

  const std::int16_t* samples_;
  unsigned own_pair_;
  Pair early_[Depth + 1];
};

// Calls `visit` with the depth of a rung's tiles, as a type.
template <class Visitor>
__device__ void with_depth(const RowStore& store, int rung, const Visitor& visit) {
  static_assert(kMaxTile == 4 * 2 * kWarpThreads);
  switch (tile_of(store.span, rung) / 2 / kWarpThreads) {
    case 4:
      return visit(std::integral_constant<int, 4>{});
    case 2:
      return visit(std::integral_constant<int, 2>{});
    default:
      return visit(std::integral_constant<int, 1>{});
  }
}

// A block's rows are neighbours in DM, and share most of what they read. Blocks take the beams in turn, so
// that the longest rows of all of them start first.
struct WarpPlace {
  __device__ WarpPlace(const RowStage& stage, int rows_per_warp) {
    const auto beams = static_cast<unsigned>(stage.store.beams);
    beam = blockIdx.x % beams;
    const unsigned warp = (blockIdx.x / beams * blockDim.x + threadIdx.x) / kWarpThreads;
    // The shuffle tells the compiler that the warp cannot diverge on its rows.
    first_row = stage.row_range.begin + Index{__shfl_sync(kWholeWarp, warp, 0)} * rows_per_warp;
  }

  Index beam;
  Index first_row;
};

inline Blocks blocks_for(const LaunchTarget& where, const RowStage& stage, int rows_per_warp) {
  Blocks blocks = spread(where, ceil_div(stage.row_range.size(), rows_per_warp) * kWarpThreads, Pace::bulk);
  blocks.count *= stage.store.beams;
  return blocks;
}

}  // namespace beamsift::gpu
