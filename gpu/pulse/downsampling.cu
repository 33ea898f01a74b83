// The GPU's kernel for ChunkDownsampling (pipeline/pulse/first_pass/partial_sums.hpp).

#include "gpu/device/launch.cuh"
#include "gpu/pulse/kernels.hpp"
#include "gpu/pulse/packed.cuh"

namespace beamsift::gpu {
namespace {

// A lane takes this many consecutive samples through kLevelsAtOnce levels, in its registers.
constexpr int kLevelsAtOnce = 4;
constexpr int kLaneSamples = 1 << kLevelsAtOnce;
static_assert(kLaneSamples >= 2 * ChunkDownsampling::kScratchShare);

// The codes of the samples within 8 deviations are looked up, which takes a quarter of the instructions.
constexpr int kTableReach = 8 * kHistorySigma;

// Where a lane writes one channel.
struct ChannelTarget {
  const Code* table;           // its middle
  Code* rings[kLevelsAtOnce];  // at the start of the chunk; null past the last level
};

// Writes the `place`-th `Count` samples of a channel's chunk to a level of the history, and goes on to the
// coarser levels. Returns the one sample that is left.
template <int Count>
__device__ int write_levels(const ChannelTarget& target, int level, int place, const int (&samples)[Count]) {
  if constexpr (Count == 1) {
    return samples[0];
  } else {
    if (target.rings[level] == nullptr) return 0;
    unsigned sizes = 0;
    for (const int sample : samples) sizes |= sample + kTableReach;
    Packed<Code, Count> codes;
    int merged[Count / 2];
    if (sizes < 2 * kTableReach) {
      for (int i = 0; i < Count; ++i) codes.values[i] = target.table[samples[i]];
      // This is merge_pair(), for samples that are present and small.
      for (int i = 0; i < Count / 2; ++i)
        merged[i] = ((samples[2 * i] + samples[2 * i + 1]) * 181 + 128) >> 8;
    } else {
      const auto sample = [&](int i) { return static_cast<std::int16_t>(samples[i]); };
      for (int i = 0; i < Count; ++i) codes.values[i] = encode(sample(i));
      for (int i = 0; i < Count / 2; ++i) merged[i] = merge_pair(sample(2 * i), sample(2 * i + 1));
    }
    reinterpret_cast<Packed<Code, Count>*>(target.rings[level])[place] = codes;
    return write_levels(target, level + 1, place, merged);
  }
}

// The warps take the beams' channels in turn, each through all the levels. Every fourth level passes through
// scratch.
__global__ void __launch_bounds__(kBlockThreads) downsample_chunk_kernel(ChunkDownsampling job) {
  __shared__ Code table[2 * kTableReach];
  for (auto i = static_cast<int>(threadIdx.x); i < 2 * kTableReach; i += kBlockThreads)
    table[i] = encode(static_cast<std::int16_t>(i - kTableReach));
  __syncthreads();
  const History& history = job.history;
  const int start = lane_index() < history.level_count ? history.newest_chunk(lane_index()) : 0;
  for (auto item = static_cast<int>(warp_index()); item < history.beams * history.channels;
       item += static_cast<int>(gridDim.x) * kBlockWarps) {
    const int beam = item / history.channels;
    const int channel = item % history.channels;
    const std::int16_t* finer = job.cleaned.row(beam, channel);
    std::int16_t* coarser = job.coarser.row(beam, channel);
    for (int level = 0; level < history.level_count; level += kLevelsAtOnce) {
      ChannelTarget target{table + kTableReach};
      for (int i = 0; i < kLevelsAtOnce; ++i) {
        const int own_start = __shfl_sync(kWholeWarp, start, level + i);
        target.rings[i] =
            level + i < history.level_count ? history.ring(beam, level + i, channel) + own_start : nullptr;
      }
      const int count = (history.chunk >> level) / kLaneSamples;
      for (int place = lane_index(); place < count; place += kWarpThreads) {
        const auto packed = reinterpret_cast<const Packed<std::int16_t, kLaneSamples>*>(finer)[place];
        int samples[kLaneSamples];
        for (int i = 0; i < kLaneSamples; ++i) samples[i] = packed.values[i];
        coarser[place] = static_cast<std::int16_t>(write_levels(target, 0, place, samples));
      }
      __syncwarp();
      finer = coarser;
      coarser += count;
    }
  }
}

}  // namespace

void GpuPulseKernels::downsample(const ChunkDownsampling& job) {
  // Every block makes its own table, so there are no more blocks than fill the card.
  const Index needed = ceil_div(Index{job.history.beams} * job.history.channels, kBlockWarps);
  launch(target_, Blocks{std::min(needed, Index{8} * target_.multiprocessors), kBlockThreads, Pace::bulk},
         downsample_chunk_kernel, job);
}

}  // namespace beamsift::gpu
