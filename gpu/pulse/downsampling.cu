// The GPU's kernel for ChunkDownsampling (pipeline/pulse/first_pass/partial_sums.hpp).

#include "gpu/device/launch.cuh"
#include "gpu/pulse/kernels.hpp"

namespace beamsift::gpu {
namespace {

// A lane takes this many consecutive samples through kLevelsAtOnce levels, in its registers.
constexpr int kLevelsAtOnce = 4;
constexpr int kLaneSamples = 1 << kLevelsAtOnce;
static_assert(kLaneSamples >= 2 * ChunkDownsampling::kScratchShare);

// Values that are loaded or stored in one piece.
template <class T, int Count>
struct alignas(Count * sizeof(T) < 16 ? Count * sizeof(T) : 16) Packed {
  T values[Count];
};

// Writes the `place`-th `Count` samples of a channel's chunk to a level of the history, and goes on to the
// coarser levels. Returns the one sample that is left.
template <int Count>
__device__ std::int16_t write_levels(const History& history, Index beam, Index channel, int level, int place,
                                     const int* starts, const Packed<std::int16_t, Count>& samples) {
  if constexpr (Count == 1) {
    return samples.values[0];
  } else {
    if (level == history.level_count) return 0;
    Packed<Code, Count> codes;
    for (int i = 0; i < Count; ++i) codes.values[i] = encode(samples.values[i]);
    reinterpret_cast<Packed<Code, Count>*>(history.ring(beam, level, channel) + *starts)[place] = codes;
    Packed<std::int16_t, Count / 2> merged;
    for (int i = 0; i < Count / 2; ++i)
      merged.values[i] = merge_pair(samples.values[2 * i], samples.values[2 * i + 1]);
    return write_levels(history, beam, channel, level + 1, place, starts + 1, merged);
  }
}

// Each warp takes one channel of one beam through all the levels. Every fourth level passes through scratch.
__global__ void downsample_chunk_kernel(ChunkDownsampling job) {
  const History& history = job.history;
  const auto beam = static_cast<unsigned>(warp_index()) / history.channels;
  const auto channel = static_cast<unsigned>(warp_index()) % history.channels;
  if (beam >= history.beams) return;
  const int own_start = lane_index() < history.level_count ? history.newest_chunk(lane_index()) : 0;
  const std::int16_t* finer = job.cleaned.row(beam, channel);
  std::int16_t* coarser = job.coarser.row(beam, channel);
  for (int level = 0; level < history.level_count; level += kLevelsAtOnce) {
    int starts[kLevelsAtOnce];
    for (int i = 0; i < kLevelsAtOnce; ++i) starts[i] = __shfl_sync(kWholeWarp, own_start, level + i);
    const int count = (history.chunk >> level) / kLaneSamples;
    for (int place = lane_index(); place < count; place += kWarpThreads) {
      const auto samples = reinterpret_cast<const Packed<std::int16_t, kLaneSamples>*>(finer)[place];
      coarser[place] = write_levels(history, beam, channel, level, place, starts, samples);
    }
    __syncwarp();
    finer = coarser;
    coarser += count;
  }
}

}  // namespace

void GpuPulseKernels::downsample(const ChunkDownsampling& job) {
  launch(target_, Index{job.history.beams} * job.history.channels * kWarpThreads, downsample_chunk_kernel,
         job);
}

}  // namespace beamsift::gpu
