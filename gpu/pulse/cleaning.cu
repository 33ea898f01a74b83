// The GPU's kernels for pipeline/pulse/cleaning/. Neighbouring lanes hold neighbouring channels wherever they
// read the plane, so that their loads are contiguous.

#include "gpu/device/launch.cuh"
#include "gpu/pulse/kernels.hpp"
#include "pipeline/pulse/cleaning/channels.hpp"
#include "pipeline/pulse/cleaning/common_mode.hpp"

namespace beamsift::gpu {
namespace {

// Each thread runs the step for one item: a channel, a spectrum or an eighth of the band, in one beam.
template <void (*Step)(const Cleaning&, Index)>
__global__ void step_kernel(Cleaning cleaning, Index count) {
  if (thread_index() < count) Step(cleaning, thread_index());
}

template <void (*Step)(const Cleaning&, Index)>
void run_step(const LaunchTarget& where, const Cleaning& cleaning, Index count) {
  launch(where, count, step_kernel<Step>, cleaning, count);
}

// Each thread holds the sums of one slice of one channel, in the order [beam][slice][channel].
__global__ void slice_kernel(Cleaning cleaning) {
  const Index width = cleaning.plane.width;
  if (thread_index() >= cleaning.channel_count() * kSlices ||
      cleaning.skips(thread_index() / width / kSlices))
    return;
  const int length = cleaning.cleaned.chunk / kSlices;
  const float* column = cleaning.plane.row(thread_index() / width * length) + thread_index() % width;
  SliceSums sums;
#pragma unroll 8
  for (int i = 0; i < length; ++i) sums.add(column[i * width]);
  cleaning.slices[thread_index()] = sums.finish(column, width, length);
}

// Each block judges one beam. Thread t holds the counts of every kBlockThreads-th channel and spectrum from
// t, and `partial` holds each warp's total of a count.
__global__ void common_mode_kernel(Cleaning cleaning) {
  __shared__ float partial[kBlockWarps];
  judge_common_mode(cleaning, blockIdx.x, static_cast<int>(threadIdx.x), kBlockThreads, [&](float count) {
    count = warp_sum(count);
    __syncthreads();
    if (lane_index() == 0) partial[threadIdx.x / kWarpThreads] = count;
    __syncthreads();
    return warp_sum(lane_index() < kBlockWarps ? partial[lane_index()] : 0);
  });
}

// Each warp sums one quarter of the band in this many consecutive spectra, which share the loads of the
// channels' scales. Lane l takes every 32nd channel from the quarter's l-th, and holds running sums for each
// spectrum.
constexpr int kSpectraPerWarp = 8;

__global__ void quarter_kernel(Cleaning cleaning) {
  const Index first = warp_index() / kQuarters * kSpectraPerWarp;
  if (first >= cleaning.plane.rows || cleaning.skips(first / cleaning.cleaned.chunk)) return;
  const auto quarter = static_cast<int>(warp_index() % kQuarters);
  const auto time = static_cast<int>(first % cleaning.cleaned.chunk);
  const Index channels = first / cleaning.cleaned.chunk * cleaning.plane.width;
  float sums[kSpectraPerWarp] = {};
  float counts[kSpectraPerWarp] = {};
  float lows[kSpectraPerWarp] = {};
  const Range band = cleaning.quarter(quarter);
  for (Index channel = band.begin + lane_index(); channel < band.end; channel += kWarpThreads) {
    for (int i = 0; i < kSpectraPerWarp; ++i) {
      const float sigmas =
          cleaning.scales.apply(channels + channel, time + i, cleaning.plane.row(first + i)[channel]);
      sums[i] += isnan(sigmas) ? 0 : sigmas;
      counts[i] += isnan(sigmas) ? 0 : 1;
      lows[i] += sigmas < 0 ? sigmas * sigmas : 0;
    }
  }
  for (int i = 0; i < kSpectraPerWarp; ++i) {
    const float sum = warp_sum(sums[i]);
    const float count = warp_sum(counts[i]);
    const float low = warp_sum(lows[i]);
    if (lane_index() > 0) continue;
    cleaning.quarters[first + i].lows[quarter] = low;
    cleaning.quarters[first + i].sums[quarter] = sum;
    cleaning.quarters[first + i].counts[quarter] = count;
  }
}

// Each block scales and transposes 32 channels by this many spectra, through shared memory, so that both its
// reads and its writes are contiguous. While reading, a lane holds one channel and the warps take the spectra
// in turn. While writing, the warps take the channels in turn and a lane holds two consecutive samples.
constexpr int kTransposedSpectra = 128;

__global__ void store_kernel(Cleaning cleaning, int blocks_across) {
  __shared__ __align__(4) std::int16_t staged[kWarpThreads][kTransposedSpectra + 2];
  const ChunkSamples& cleaned = cleaning.cleaned;
  const Index first_row = Index{blockIdx.x} / blocks_across * kTransposedSpectra;
  const int first_channel = static_cast<int>(blockIdx.x) % blocks_across * kWarpThreads;
  const Index beam = first_row / cleaned.chunk;
  const auto time = static_cast<int>(first_row % cleaned.chunk);
  const int warp = static_cast<int>(threadIdx.x) / kWarpThreads;

  if (const int channel = first_channel + lane_index(); channel < cleaned.channels) {
    int quarter = 0;
    while (channel >= cleaning.quarter(quarter).end) ++quarter;
#pragma unroll
    for (int step = 0; step < kTransposedSpectra; step += kBlockWarps) {
      const int i = step + warp;
      const float sigmas = cleaning.scales.apply(beam * cleaned.channels + channel, time + i,
                                                 cleaning.plane.row(first_row + i)[channel]);
      staged[lane_index()][i] = to_history(sigmas * cleaning.weights[(first_row + i) * kQuarters + quarter]);
    }
  }
  __syncthreads();
  for (int i = warp; i < kWarpThreads && first_channel + i < cleaned.channels; i += kBlockWarps) {
    auto* pairs = reinterpret_cast<std::uint32_t*>(cleaned.row(beam, first_channel + i) + time);
    for (int pair = lane_index(); pair < kTransposedSpectra / 2; pair += kWarpThreads)
      pairs[pair] = reinterpret_cast<const std::uint32_t*>(staged[i])[pair];
  }
}

}  // namespace

void GpuPulseKernels::measure_channels(const Cleaning& cleaning) {
  const Index channels = cleaning.channel_count();
  if (!cleaning.again) run_step<blank_runs>(target_, cleaning, channels);
  launch(target_, channels * kSlices, slice_kernel, cleaning);
  run_step<follow_channel>(target_, cleaning, channels);
  run_step<flag_channel>(target_, cleaning, channels);
  launch(target_, Index{cleaning.plane.rows} / kSpectraPerWarp * kQuarters * kWarpThreads, quarter_kernel,
         cleaning);
}

void GpuPulseKernels::remove_common_mode(const Cleaning& cleaning) {
  launch(target_, Blocks{cleaning.cleaned.beams}, common_mode_kernel, cleaning);
  run_step<subtract_common_mode>(target_, cleaning, cleaning.channel_count());
}

void GpuPulseKernels::store_chunk(const Cleaning& cleaning) {
  const Index spectra = cleaning.plane.rows;
  run_step<count_live>(target_, cleaning, Index{cleaning.cleaned.beams} * kEighths);
  run_step<find_impulse>(target_, cleaning, spectra);
  run_step<tally_spectrum>(target_, cleaning, spectra);
  const auto across = static_cast<int>(ceil_div(cleaning.plane.width, kWarpThreads));
  launch(target_, Blocks{spectra / kTransposedSpectra * across}, store_kernel, cleaning, across);
}

}  // namespace beamsift::gpu
