// The GPU's kernels for pipeline/pulse/cleaning/. Neighbouring lanes hold neighbouring channels wherever they
// read the plane, so that their loads are contiguous.

#include "gpu/device/launch.cuh"
#include "gpu/pulse/kernels.hpp"
#include "pipeline/pulse/cleaning/alarms.hpp"
#include "pipeline/pulse/cleaning/common_mode.hpp"
#include "pipeline/pulse/cleaning/spectra.hpp"
#include "pipeline/pulse/cleaning/swells.hpp"

namespace beamsift::gpu {
namespace {

// Each thread runs the step for one item: a channel, a spectrum or an eighth of the band, in one
// beam.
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

// A thread reads this many samples of its channel at a time, so that their loads overlap. A slice has a
// multiple of that.
constexpr int kAtOnce = 16;

// Each thread fits the common mode to one channel of one beam, and subtracts it.
__global__ void common_mode_kernel(Cleaning cleaning) {
  const Index item = thread_index();
  const Index width = cleaning.plane.width;
  if (item >= cleaning.channel_count() || cleaning.treatments[item / width].mode == CommonMode::none) return;
  const int chunk = cleaning.cleaned.chunk;
  float* column = cleaning.plane.row(item / width * chunk) + item % width;
  const BandLevel* levels = cleaning.levels + item / width * chunk;
  const float start = cleaning.scales.start[item];
  ModeMultiple fit;
  for (int slice = 0, time = 0; slice < kSlices; ++slice) {
    ModeSums sums;
    for (; time < (slice + 1) * (chunk / kSlices); time += kAtOnce) {
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) sums.add(column[(time + i) * width] - start, levels[time + i].level);
    }
    fit.add(cleaning, item, slice, sums);
  }
  const float multiple = fit.value();
  for (int time = 0; time < chunk; time += kAtOnce) {
    float samples[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i)
      samples[i] = column[(time + i) * width] - mode_in(multiple, levels[time + i]);
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) column[(time + i) * width] = samples[i];
  }
}

// Each thread subtracts the swell from one slice of one channel, in the order [slice][beam][channel].
__global__ void swell_kernel(Cleaning cleaning) {
  const auto slice = static_cast<int>(thread_index() / cleaning.channel_count());
  const Index item = thread_index() % cleaning.channel_count();
  if (slice >= kSlices || !has_swell(cleaning, item)) return;
  const Index width = cleaning.plane.width;
  const int length = cleaning.cleaned.chunk / kSlices;
  const SwellCurve::Ramp ramp = SwellCurve(SliceSet(cleaning, item)).ramp(slice, length);
  float* column = cleaning.plane.row((item / width * kSlices + slice) * length) + item % width;
  for (int time = 0; time < length; time += kAtOnce) {
    float samples[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i)
      samples[i] = column[(time + i) * width] - (ramp.start + ramp.slope * static_cast<float>(time + i));
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) column[(time + i) * width] = samples[i];
  }
  if (slice == 0) cleaning.scales.start[item] = cleaning.scales.slope[item] = 0;
}

// Each warp sums one eighth of the band in this many consecutive spectra, which share the loads of the
// channels' scales. Lane l takes every 32nd channel from the eighth's l-th, and holds running sums for each
// spectrum.
constexpr int kSpectraPerWarp = 8;

// Adds up each of the spectra's sums over the warp, and gives lane l the total of spectrum l / 4. At each of
// the first steps a lane hands half of its spectra to another, so 9 shuffles do the work of 40.
__device__ float total_by_spectrum(float (&values)[kSpectraPerWarp]) {
#pragma unroll
  for (int half = kSpectraPerWarp / 2; half > 0; half /= 2) {
    const int other = half * kWarpThreads / kSpectraPerWarp;
    const bool upper = (lane_index() & other) != 0;
#pragma unroll
    for (int i = 0; i < half; ++i) {
      const float given = upper ? values[i] : values[i + half];
      values[i] = (upper ? values[i + half] : values[i]) + __shfl_xor_sync(kWholeWarp, given, other);
    }
  }
  values[0] += __shfl_xor_sync(kWholeWarp, values[0], 2);
  return values[0] + __shfl_xor_sync(kWholeWarp, values[0], 1);
}

__global__ void eighth_kernel(Cleaning cleaning) {
  const Index first = warp_index() / kEighths * kSpectraPerWarp;
  if (first >= cleaning.plane.rows || cleaning.skips(first / cleaning.cleaned.chunk)) return;
  const auto eighth = static_cast<int>(warp_index() % kEighths);
  const auto time = static_cast<int>(first % cleaning.cleaned.chunk);
  const Index channels = first / cleaning.cleaned.chunk * cleaning.plane.width;
  float sums[kSpectraPerWarp] = {};
  float counts[kSpectraPerWarp] = {};
  float lows[kSpectraPerWarp] = {};
  const Range band = cleaning.eighth(eighth);
  for (Index channel = band.begin + lane_index(); channel < band.end; channel += kWarpThreads) {
    for (int i = 0; i < kSpectraPerWarp; ++i) {
      const float sigmas =
          cleaning.scales.apply(channels + channel, time + i, cleaning.plane.row(first + i)[channel]);
      sums[i] += isnan(sigmas) ? 0 : sigmas;
      counts[i] += isnan(sigmas) ? 0 : 1;
      lows[i] += sigmas < 0 ? sigmas * sigmas : 0;
    }
  }
  const float sum = total_by_spectrum(sums);
  const float count = total_by_spectrum(counts);
  const float low = total_by_spectrum(lows);
  constexpr int kLanesPerSpectrum = kWarpThreads / kSpectraPerWarp;
  if (lane_index() % kLanesPerSpectrum != 0) return;
  EighthSums& out = cleaning.eighths[first + lane_index() / kLanesPerSpectrum];
  out.sums[eighth] = sum;
  out.counts[eighth] = count;
  out.lows[eighth] = low;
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

// Each thread holds the sums of one group of channels in four consecutive spectra. Neighbouring lanes hold
// neighbouring spectra.
__global__ void group_kernel(Cleaning cleaning) {
  const ChunkSamples& cleaned = cleaning.cleaned;
  const int fours = cleaned.chunk / 4;
  const Index beam = thread_index() / fours / kGroups;
  const Index group = thread_index() / fours % kGroups;
  const Index first = thread_index() % fours * 4;
  if (beam >= cleaned.beams) return;
  const Range channels = channels_of_groups(cleaned.channels, {group, group + 1});
  int sums[4] = {};
  int counts[4] = {};
#pragma unroll 8
  for (Index channel = channels.begin; channel < channels.end; ++channel) {
    const short4 four = *reinterpret_cast<const short4*>(cleaned.row(beam, channel) + first);
    const std::int16_t samples[] = {four.x, four.y, four.z, four.w};
    for (int i = 0; i < 4; ++i) {
      sums[i] += zero_if_absent(samples[i]);
      counts[i] += samples[i] == kAbsent ? 0 : 1;
    }
  }
  for (int i = 0; i < 4; ++i) {
    cleaning.groups[(beam * cleaned.chunk + first + i) * kGroups + group] = {
        static_cast<float>(sums[i]) / kHistorySigma, static_cast<float>(counts[i])};
  }
}

// Each warp writes this many consecutive alarms of one beam, as brightest_box() defines them. Lane g holds
// the sum of the run of groups that starts at group g. The runs double in length at each step.
constexpr int kAlarmsPerWarp = 16;
static_assert(kGroups == kWarpThreads);

__global__ void alarm_kernel(Cleaning cleaning) {
  const int chunk = cleaning.cleaned.chunk;
  const int warps = alarms_in(chunk) / kAlarmsPerWarp;
  const int beam = static_cast<int>(warp_index()) / warps;
  if (beam >= cleaning.cleaned.beams) return;
  // The numbers of runs of each width are multiples of kAlarmsPerWarp, so a warp's are all of one width.
  const int first = static_cast<int>(warp_index()) % warps * kAlarmsPerWarp;
  const Range start = alarm_spectra(chunk, first);
  const auto width = static_cast<int>(start.size());
  const GroupSum* groups = cleaning.groups + Index{beam} * chunk * kGroups + lane_index();
  std::uint8_t own = 0;
  for (int alarm = 0; alarm < kAlarmsPerWarp; ++alarm) {
    const int begin = static_cast<int>(start.begin) + alarm * ((width + 1) / 2);
    const int end = begin + width < chunk ? begin + width : chunk;
    GroupSum run{0, 0};
#pragma unroll 4
    for (int time = begin; time < end; ++time) {
      const GroupSum next = groups[Index{time} * kGroups];
      run = {run.sum + next.sum, run.count + next.count};
    }
    float best = 0;
    const auto consider = [&] {
      if (run.sum * fabsf(run.sum) >= kAlarmSnr * kAlarmSnr * run.count && run.count > 0)
        best = fmaxf(best, run.sum * run.sum / run.count);
    };
    consider();
    for (int half = 1; half < kGroups; half *= 2) {
      run.sum += __shfl_sync(kWholeWarp, run.sum, (lane_index() + half) % kGroups);
      run.count += __shfl_sync(kWholeWarp, run.count, (lane_index() + half) % kGroups);
      if (lane_index() % half == 0 && lane_index() + 2 * half <= kGroups) consider();
    }
    if (__ballot_sync(kWholeWarp, best > 0) == 0) continue;
    best = warp_max(best);
    if (lane_index() == alarm) own = alarm_value(best);
  }
  if (lane_index() < kAlarmsPerWarp)
    cleaning.alarms[Index{beam} * alarms_in(chunk) + first + lane_index()] = own;
}

// Each block applies one mask. Its threads take the mask's samples in turn, by channel and then by time.
__global__ void mask_kernel(ChunkSamples cleaned, const ImpulseMask* masks) {
  const ImpulseMask mask = masks[blockIdx.x];
  for (Index i = threadIdx.x; i < Index{mask.channels} * mask.spectra; i += blockDim.x)
    cleaned.row(mask.beam, mask.first_channel + i / mask.spectra)[mask.first_spectrum + i % mask.spectra] =
        kAbsent;
}

}  // namespace

void GpuPulseKernels::measure_channels(const Cleaning& cleaning) {
  const Index channels = cleaning.channel_count();
  if (!cleaning.again) run_step<blank_runs>(target_, cleaning, channels);
  launch(target_, channels * kSlices, slice_kernel, cleaning);
  run_step<follow_channel>(target_, cleaning, channels);
  run_step<flag_channel>(target_, cleaning, channels);
  if (cleaning.again) launch(target_, channels * kSlices, swell_kernel, cleaning);
  launch(target_, Index{cleaning.plane.rows} / kSpectraPerWarp * kEighths * kWarpThreads, eighth_kernel,
         cleaning);
  if (!cleaning.again) run_step<level_spectrum>(target_, cleaning, cleaning.plane.rows);
}

void GpuPulseKernels::subtract_common_mode(const Cleaning& cleaning) {
  launch(target_, cleaning.channel_count(), common_mode_kernel, cleaning);
}

void GpuPulseKernels::store_chunk(const Cleaning& cleaning) {
  const Index spectra = cleaning.plane.rows;
  run_step<count_live>(target_, cleaning, Index{cleaning.cleaned.beams} * kEighths);
  run_step<tally_spectrum>(target_, cleaning, spectra);
  const auto across = static_cast<int>(ceil_div(cleaning.plane.width, kWarpThreads));
  launch(target_, Blocks{spectra / kTransposedSpectra * across}, store_kernel, cleaning, across);
}

void GpuPulseKernels::raise_alarms(const Cleaning& cleaning) {
  launch(target_, Index{cleaning.plane.rows} / 4 * kGroups, group_kernel, cleaning);
  launch(target_,
         Index{cleaning.cleaned.beams} * alarms_in(cleaning.cleaned.chunk) / kAlarmsPerWarp * kWarpThreads,
         alarm_kernel, cleaning);
}

void GpuPulseKernels::mask_impulses(const ChunkSamples& cleaned, const ImpulseMask* masks, Index count) {
  launch(target_, Blocks{count}, mask_kernel, cleaned, masks);
}

}  // namespace beamsift::gpu
