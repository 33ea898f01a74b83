// The GPU's kernels that read the channels through their scales, for pipeline/pulse/cleaning/. Neighbouring
// lanes hold neighbouring spectra of one channel, so a sum over channels stays in a thread's registers.

#include "gpu/pulse/cleaning.cuh"
#include "gpu/pulse/kernels.hpp"
#include "pipeline/pulse/cleaning/spectra.hpp"

namespace beamsift::gpu {
namespace {

// A block scales one eighth of the band in a strip of spectra, of which each lane holds kScaledByLane. Each
// group of the eighth has two warps, which take half of its channels each. The blocks are numbered
// [beam][eighth][strip].
constexpr int kScaledByLane = 8;
constexpr int kScaledSpectra = kScaledByLane * kWarpThreads;
static_assert(kBlockWarps == 2 * kEighthGroups && kScaledSpectra == kBlockThreads);

struct ScaledStrip {
  __device__ explicit ScaledStrip(const Cleaning& cleaning) {
    const int strips = cleaning.cleaned.chunk / kScaledSpectra;
    const auto block = static_cast<int>(blockIdx.x);
    beam = block / strips / kEighths;
    eighth = block / strips % kEighths;
    warp = static_cast<int>(threadIdx.x) / kWarpThreads;
    first_time = block % strips * kScaledSpectra;
    time = first_time + lane_index() * kScaledByLane;
    first_row = Index{beam} * cleaning.cleaned.chunk + first_time;
  }

  // Calls visit(channel, sigmas) for each of the warp's channels, with the lane's samples in standard
  // deviations. `AnyMode` is Cleaning::any_mode.
  //
  // The channels are loaded in batches, so that their loads overlap. Registers hold a batch's samples. Its
  // scales and its bits of `missing` are loaded by a few lanes each, and passed on through shared memory.
  template <class Sample, bool AnyMode, class Visit>
  __device__ void for_each_channel(const Cleaning& cleaning, const Visit& visit) const {
    constexpr int kBatch = sizeof(Sample) == 1 ? 8 : 2;
    using Piece = RowPiece<Sample, kScaledByLane>;
    // A channel's scale, and then a byte of `missing` for each lane.
    constexpr int kNotes = 3;
    __shared__ uint4 all_notes[kBlockWarps][kBatch * kNotes];
    uint4* notes = all_notes[warp];
    float modes[kScaledByLane] = {};
    if (AnyMode && cleaning.has_mode(beam)) {
#pragma unroll
      for (int i = 0; i < kScaledByLane; ++i)
        modes[i] = cleaning.modes[Index{beam} * cleaning.cleaned.chunk + time + i];
    }
    const int slice = time / cleaning.slice_spectra();
    const Range own_channels = cleaning.half_group(eighth * kBlockWarps + warp);
    const auto end = static_cast<int>(own_channels.end);
    const int base = beam * cleaning.cleaned.channels;
    for (auto first = static_cast<int>(own_channels.begin); first < end; first += kBatch) {
      const int count = end - first < kBatch ? end - first : kBatch;
      const Sample* samples = cleaning.rows.row<Sample>(base + first) + time;
      Piece pieces[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const unsigned offset = (i < count ? i : 0) * static_cast<unsigned>(cleaning.rows.pitch());
        pieces[i] = *reinterpret_cast<const Piece*>(samples + offset);
      }
      __syncwarp();
      if (const int i = lane_index() / kNotes; i < count) {
        const int item = base + first + i;
        const auto* bits = cleaning.rows.missing_in(item) + first_time / kWordSpectra;
        const int note = lane_index() % kNotes;
        notes[lane_index()] = *(note == 0 ? reinterpret_cast<const uint4*>(cleaning.scales + item)
                                          : reinterpret_cast<const uint4*>(bits) + note - 1);
      }
      __syncwarp();
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (i >= count) break;
        const uint4* own = notes + Index{i} * kNotes;
        ChannelScale scale =
            cleaning.scale_from(*reinterpret_cast<const ChannelScale*>(own), beam, first + i, slice, time);
        if (!AnyMode) scale.multiple = 0;
        float sigmas[kScaledByLane];
        pieces[i].unpack(reinterpret_cast<const std::uint8_t*>(own + 1)[lane_index()], sigmas);
#pragma unroll
        for (int j = 0; j < kScaledByLane; ++j) sigmas[j] = scale.apply(sigmas[j], j, modes[j]);
        visit(first + i, sigmas);
      }
    }
  }

  int beam;
  int eighth;
  int warp;
  int first_time;   // the strip's first spectrum
  int time;         // the lane's
  Index first_row;  // the strip's, counted through all beams
};

// One sum for each spectrum of a strip, from each warp.
template <class T>
struct StripSums {
  struct alignas(16) OfLane {
    T at[kScaledByLane];
  };
  OfLane lanes[kBlockWarps][kWarpThreads];

  __device__ T at(int warp, int spectrum) const {
    return lanes[warp][spectrum / kScaledByLane].at[spectrum % kScaledByLane];
  }
};

// Writes the strip's sums of its eighth. At the end, thread t adds up the warps' sums of spectrum t.
template <class Sample, bool AnyMode>
__global__ void __launch_bounds__(kBlockThreads, 3) eighth_kernel(Cleaning cleaning) {
  __shared__ StripSums<float> shared[3];
  const ScaledStrip strip(cleaning);
  if (cleaning.skips(strip.beam)) return;
  StripSums<float>::OfLane sums{};
  StripSums<float>::OfLane counts{};
  StripSums<float>::OfLane lows{};
  strip.for_each_channel<Sample, AnyMode>(cleaning, [&](int, const float(&sigmas)[kScaledByLane]) {
#pragma unroll
    for (int i = 0; i < kScaledByLane; ++i) {
      const float low = fminf(sigmas[i], 0);
      lows.at[i] += low * low;
      if (isnan(sigmas[i])) continue;
      sums.at[i] += sigmas[i];
      counts.at[i] += 1;
    }
  });
  shared[0].lanes[strip.warp][lane_index()] = sums;
  shared[1].lanes[strip.warp][lane_index()] = counts;
  shared[2].lanes[strip.warp][lane_index()] = lows;
  __syncthreads();
  const auto total = [](const StripSums<float>& all) {
    float sum = 0;
    for (int warp = 0; warp < kBlockWarps; ++warp) sum += all.at(warp, static_cast<int>(threadIdx.x));
    return sum;
  };
  cleaning.eighth(strip.beam, strip.eighth)[strip.first_time + threadIdx.x] = {
      total(shared[0]), total(shared[1]), total(shared[2])};
}

// Writes the strip's cleaned samples and spikes. At the end, thread t writes the sums of the groups in
// spectrum t.
template <class Sample, bool AnyMode>
__global__ void __launch_bounds__(kBlockThreads, 3) store_kernel(Cleaning cleaning) {
  __shared__ StripSums<unsigned> all_sums;
  __shared__ StripSums<float> all_counts;
  const ScaledStrip strip(cleaning);
  float weights[kScaledByLane];
#pragma unroll
  for (int i = 0; i < kScaledByLane; ++i) {
    const Index row = strip.first_row + Index{lane_index()} * kScaledByLane + i;
    weights[i] = cleaning.weights[row * kQuarters + strip.eighth / 2] * kHistorySigma;
  }
  // What follows is to_history(), without its conversions, which are slow. Adding kRounder rounds a float to
  // a whole number, and leaves that in its low bits. The sums take all of the bits, and may wrap round; the
  // bits of kRounder are subtracted at the end.
  constexpr float kRounder = 1.5F * (1 << 23);
  StripSums<unsigned>::OfLane sums{};
  StripSums<float>::OfLane counts{};
  // The sums before the present cell of the spike test, the channels that the cell still lacks, and a bit for
  // each of the lane's spectra in which a cell has passed. This shift drops the bits of kRounder from a
  // cell's sum.
  constexpr int kRounderBits = 10;
  StripSums<unsigned>::OfLane before{};
  int lacking = cleaning.spike_test.channels;
  unsigned spikes = 0;
  strip.for_each_channel<Sample, AnyMode>(cleaning, [&](int channel, const float(&sigmas)[kScaledByLane]) {
    unsigned samples[kScaledByLane];
#pragma unroll
    for (int i = 0; i < kScaledByLane; ++i) {
      const float scaled = sigmas[i] * weights[i];
      const unsigned bits = __float_as_uint(fminf(fmaxf(scaled, -kHistoryLimit), kHistoryLimit) + kRounder);
      samples[i] = isnan(scaled) ? static_cast<std::uint16_t>(kAbsent) : bits;
      if (isnan(scaled)) continue;
      sums.at[i] += bits;
      counts.at[i] += 1;
    }
    const auto pair = [&](int i) { return __byte_perm(samples[i], samples[i + 1], 0x5410); };
    *reinterpret_cast<uint4*>(cleaning.cleaned.row(strip.beam, channel) + strip.time) = {pair(0), pair(2),
                                                                                         pair(4), pair(6)};
    if (--lacking > 0) return;
    lacking = cleaning.spike_test.channels;
#pragma unroll
    for (int i = 0; i < kScaledByLane; ++i) {
      const auto sum = static_cast<int>((sums.at[i] - before.at[i]) << kRounderBits);
      spikes |= sum > cleaning.spike_test.limit << kRounderBits ? 1U << i : 0;
    }
    before = sums;
  });
  for (; spikes != 0; spikes &= spikes - 1) {
    atomicOr(cleaning.spikes + strip.first_row + Index{lane_index()} * kScaledByLane +
                 __ffs(static_cast<int>(spikes)) - 1,
             1U << (strip.eighth * kEighthGroups + strip.warp / 2));
  }
  all_sums.lanes[strip.warp][lane_index()] = sums;
  all_counts.lanes[strip.warp][lane_index()] = counts;
  __syncthreads();
  struct alignas(16) EighthGroups {
    GroupSum at[kEighthGroups];
  } groups;
  const auto spectrum = static_cast<int>(threadIdx.x);
#pragma unroll
  for (int i = 0; i < kEighthGroups; ++i) {
    const float count = all_counts.at(2 * i, spectrum) + all_counts.at(2 * i + 1, spectrum);
    const unsigned bits = all_sums.at(2 * i, spectrum) + all_sums.at(2 * i + 1, spectrum);
    const auto sum = static_cast<int>(bits - static_cast<unsigned>(count) * __float_as_uint(kRounder));
    groups.at[i] = {static_cast<float>(sum) / kHistorySigma, count};
  }
  reinterpret_cast<EighthGroups*>(cleaning.groups + (strip.first_row + spectrum) * kGroups)[strip.eighth] =
      groups;
}

Blocks scaled_strips(const Cleaning& cleaning) {
  return {cleaning.spectrum_count() / kScaledSpectra * kEighths};
}

}  // namespace

void sum_eighths(const LaunchTarget& where, const Cleaning& cleaning) {
  cleaning.rows.with_type([&](auto zero) {
    using Sample = decltype(zero);
    launch(where, scaled_strips(cleaning),
           cleaning.any_mode ? eighth_kernel<Sample, true> : eighth_kernel<Sample, false>, cleaning);
  });
}

void GpuPulseKernels::store_chunk(const Cleaning& cleaning) {
  run_step<tally_spectrum>(target_, cleaning, cleaning.spectrum_count());
  cleaning.rows.with_type([&](auto zero) {
    using Sample = decltype(zero);
    launch(target_, scaled_strips(cleaning),
           cleaning.any_mode ? store_kernel<Sample, true> : store_kernel<Sample, false>, cleaning);
  });
}

}  // namespace beamsift::gpu
