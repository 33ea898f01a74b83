// The GPU's kernels for pipeline/pulse/series_sums.hpp.

#include "gpu/device/launch.cuh"
#include "gpu/pulse/kernels.hpp"

namespace beamsift::gpu {
namespace {

static_assert(kSeriesSection == kWarpThreads);

// Each block sums one section of one series. Lane l of every warp holds sample l of the section, and warp w
// adds every kBlockWarps-th channel from the request's w-th. The first warp then adds up the warps' totals.
__global__ void series_kernel(SeriesSums sums) {
  __shared__ SeriesSample partial[kBlockWarps][kSeriesSection];
  const LoopStep at = locate(sums.offsets, sums.request_count, blockIdx.x);
  const SeriesRequest request = sums.requests[at.item];
  const HistoryLevel level = sums.history.levels[request.level];
  const Code* rings = sums.history.ring(request.beam, request.level, 0);
  const Range held = sums.history.held(request.level);
  const Index first = request.first + at.step * kSeriesSection + lane_index() - held.begin;
  const Index oldest = held.begin % level.length;
  const int warp = static_cast<int>(threadIdx.x) / kWarpThreads;

  SeriesSample total{0, 0};
#pragma unroll 8
  for (int channel = request.begin + warp; channel < request.end; channel += kBlockWarps) {
    const Index age = first + sums.channel_delay(request, channel);
    const Index place = oldest + age < level.length ? oldest + age : oldest + age - level.length;
    const Code sample =
        age >= 0 && age < held.size() ? rings[Index{channel} * level.pitch + place] : kAbsentCode;
    total = {total.sum + value_of(sample), total.count + (sample == kAbsentCode ? 0 : 1)};
  }
  partial[warp][lane_index()] = total;
  __syncthreads();
  if (warp > 0) return;
  for (int other = 1; other < kBlockWarps; ++other)
    total = {total.sum + partial[other][lane_index()].sum, total.count + partial[other][lane_index()].count};
  sums.samples[Index{blockIdx.x} * kSeriesSection + lane_index()] = total;
}

// Each warp erases in one channel of one beam. Its lanes hold consecutive samples of a level.
__global__ void erase_kernel(Erasures erasures) {
  const Index beam = warp_index() / erasures.history.channels;
  if (beam >= erasures.history.beams) return;
  erasures.apply(beam, static_cast<int>(warp_index() % erasures.history.channels), lane_index(), kWarpThreads,
                 [] { __syncwarp(); });
}

}  // namespace

void GpuPulseKernels::sum_series(const SeriesSums& sums) {
  launch(target_, Blocks{sums.section_count}, series_kernel, sums);
}

void GpuPulseKernels::erase(const Erasures& erasures) {
  launch(target_, Index{erasures.history.beams} * erasures.history.channels * kWarpThreads, erase_kernel,
         erasures);
}

}  // namespace beamsift::gpu
