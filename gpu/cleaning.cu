#include "gpu/lane.hpp"
#include "gpu/launch.cuh"
#include "pipeline/pulse/channels.hpp"
#include "pipeline/pulse/impulses.hpp"

namespace beamsift::gpu {
namespace {

template <void (*Step)(const Cleaning&, Index)>
__global__ void step_kernel(Cleaning cleaning, Index count) {
  if (thread_index() < count) Step(cleaning, thread_index());
}

// One thread per slice and channel. Distances from a sample of the slice keep the squares small.
__global__ void slice_kernel(Cleaning cleaning) {
  if (thread_index() >= cleaning.channel_count() * kSlices) return;
  const Index width = cleaning.plane.width;
  const int length = cleaning.history.span / kSlices;
  const float* column = cleaning.plane.row(thread_index() / width * length) + thread_index() % width;
  float pivot = NAN;
  float sum = 0;
  float squares = 0;
  float count = 0;
#pragma unroll 8
  for (int i = 0; i < length; ++i) {
    const float sample = column[i * width];
    pivot = isnan(pivot) ? sample : pivot;
    const float distance = isnan(sample) ? 0 : sample - pivot;
    sum += distance;
    squares += distance * distance;
    count += isnan(sample) ? 0 : 1;
  }
  cleaning.slices[thread_index()] = make_slice(pivot, sum, squares, count);
}

// One warp per quarter of a few spectra, which share each channel's scale.
constexpr int kSpectraPerWarp = 8;

__global__ void quarter_kernel(Cleaning cleaning) {
  const Index first = warp_index() / kQuarters * kSpectraPerWarp;
  if (first >= cleaning.plane.rows) return;
  const auto quarter = static_cast<int>(warp_index() % kQuarters);
  const auto time = static_cast<int>(first % cleaning.history.span);
  const Index channels = first / cleaning.history.span * cleaning.plane.width;
  float sums[kSpectraPerWarp] = {};
  float counts[kSpectraPerWarp] = {};
  const int end = cleaning.part_edge(2 * quarter + 2);
  for (int channel = cleaning.part_edge(2 * quarter) + lane_index(); channel < end; channel += kWarpThreads) {
    for (int i = 0; i < kSpectraPerWarp; ++i) {
      const float sigmas =
          cleaning.scales.apply(channels + channel, time + i, cleaning.plane.row(first + i)[channel]);
      sums[i] += isnan(sigmas) ? 0 : sigmas;
      counts[i] += isnan(sigmas) ? 0 : 1;
    }
  }
  for (int i = 0; i < kSpectraPerWarp; ++i) {
    const float sum = warp_sum(sums[i]);
    const float count = warp_sum(counts[i]);
    if (lane_index() > 0) continue;
    cleaning.quarters[first + i].sums[quarter] = sum;
    cleaning.quarters[first + i].counts[quarter] = count;
  }
}

// One block turns a patch of the plane, so that both its reads and its writes are contiguous.
constexpr int kPatchSpectra = 128;

__global__ void store_kernel(Cleaning cleaning, int patches_across) {
  __shared__ __align__(4) std::int16_t patch[kWarpThreads][kPatchSpectra + 2];
  const History& history = cleaning.history;
  const Index first_row = Index{blockIdx.x} / patches_across * kPatchSpectra;
  const int first_channel = static_cast<int>(blockIdx.x) % patches_across * kWarpThreads;
  const Index beam = first_row / history.span;
  const auto time = static_cast<int>(first_row % history.span);
  const int warp = static_cast<int>(threadIdx.x) / kWarpThreads;

  if (const int channel = first_channel + lane_index(); channel < history.channels) {
#pragma unroll
    for (int step = 0; step < kPatchSpectra; step += kBlockWarps) {
      const int i = step + warp;
      const float sigmas = cleaning.scales.apply(beam * history.channels + channel, time + i,
                                                 cleaning.plane.row(first_row + i)[channel]);
      patch[lane_index()][i] = to_history(cleaning.tallies[first_row + i] == kImpulseTally ? NAN : sigmas);
    }
  }
  __syncthreads();
  const int place = history.newest_span(0) + time;
  for (int i = warp; i < kWarpThreads && first_channel + i < history.channels; i += kBlockWarps) {
    auto* pairs = reinterpret_cast<std::uint32_t*>(history.ring(beam, 0, first_channel + i) + place);
    for (int pair = lane_index(); pair < kPatchSpectra / 2; pair += kWarpThreads)
      pairs[pair] = reinterpret_cast<const std::uint32_t*>(patch[i])[pair];
  }
}

}  // namespace

void GpuLane::clean(const Cleaning& cleaning) {
  // Small blocks, since one beam has few channels to spread over the card.
  const auto step = [&](auto kernel, Index count) {
    launch<2 * kWarpThreads>(stream_, count, kernel, cleaning, count);
  };
  const Index channels = cleaning.channel_count();
  const Index spectra = cleaning.plane.rows;
  step(step_kernel<blank_runs>, channels);
  launch(stream_, channels * kSlices, slice_kernel, cleaning);
  step(step_kernel<follow_channel>, channels);
  step(step_kernel<flag_channel>, channels);
  step(step_kernel<count_live>, Index{cleaning.history.beams} * kParts);
  launch(stream_, spectra / kSpectraPerWarp * kQuarters * kWarpThreads, quarter_kernel, cleaning);
  step(step_kernel<find_impulse>, spectra);
  step(step_kernel<tally_spectrum>, spectra);
  const auto across = static_cast<int>(ceil_div(cleaning.plane.width, kWarpThreads));
  launch(stream_, spectra / kPatchSpectra * across * kBlockThreads, store_kernel, cleaning, across);
}

}  // namespace beamsift::gpu
