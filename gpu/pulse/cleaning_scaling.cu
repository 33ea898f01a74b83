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

// Makes the missing samples 0, and takes them off the counts. Few are, so the counts can stay in shared
// memory.
__device__ void leave_out(unsigned missing, float (&sigmas)[kScaledByLane],
                          StripSums<float>::OfLane& counts) {
  StripSums<float>::OfLane left = counts;
#pragma unroll
  for (int i = 0; i < kScaledByLane; ++i) {
    if ((missing >> i & 1) == 0) continue;
    sigmas[i] = 0;
    --left.at[i];
  }
  counts = left;
}

struct ScaledStrip {
  __device__ explicit ScaledStrip(const Cleaning& cleaning) {
    const int strips = cleaning.cleaned.chunk / kScaledSpectra;  // a power of two
    const auto block = static_cast<int>(blockIdx.x);
    const int part = block >> (__ffs(strips) - 1);
    beam = part / kEighths;
    eighth = part % kEighths;
    warp = static_cast<int>(threadIdx.x) / kWarpThreads;
    first_time = (block & (strips - 1)) * kScaledSpectra;
    time = first_time + lane_index() * kScaledByLane;
    first_row = Index{beam} * cleaning.cleaned.chunk + first_time;
  }

  // Calls visit(channel, sigmas, missing) for each of the warp's channels, with the lane's samples in
  // standard deviations, and a bit for each that is missing. `AnyMode` is Cleaning::any_mode.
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
    RowPiece<float, kScaledByLane> modes{};
    if (AnyMode && cleaning.has_mode(beam))
      modes = *reinterpret_cast<const decltype(modes)*>(cleaning.modes + first_row + (time - first_time));
    unsigned modeless = 0;
    for (int i = 0; AnyMode && i < kScaledByLane; ++i) modeless |= isnan(modes[i]) ? 1U << i : 0;
    const int slice = time >> (__ffs(cleaning.slice_spectra()) - 1);
    const Range own_channels = cleaning.half_group(eighth * kBlockWarps + warp);
    const auto end = static_cast<int>(own_channels.end);
    const int base = beam * cleaning.cleaned.channels;
    for (auto first = static_cast<int>(own_channels.begin); first < end; first += kBatch) {
      const int count = end - first < kBatch ? end - first : kBatch;
      const Sample* samples = in_registers(cleaning.rows.row<Sample>(base + first) + time);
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
        const ChannelScale scale =
            cleaning.scale_from(*reinterpret_cast<const ChannelScale*>(own), beam, first + i, slice, time);
        // This is ChannelScale::apply(), with the gain in every factor.
        const float start = scale.start + Piece::kRaise;
        const float slope = -scale.slope * scale.gain;
        const float multiple = -scale.multiple * scale.gain;
        unsigned missing = reinterpret_cast<const std::uint8_t*>(own + 1)[lane_index()];
        missing |=
            isnan(AnyMode ? start + slope + multiple : start + slope) ? (1U << kScaledByLane) - 1 : modeless;
        float sigmas[kScaledByLane];
#pragma unroll
        for (int j = 0; j < kScaledByLane; ++j) {
          // A float may be far larger than its noise, so it loses its baseline before anything is rounded.
          constexpr bool kFloats = sizeof(Sample) > 1;
          float rest = fmaf(slope, static_cast<float>(j), kFloats ? 0 : -start * scale.gain);
          if (AnyMode) rest = fmaf(multiple, modes[j], rest);
          sigmas[j] = fmaf(kFloats ? pieces[i][j] - start : pieces[i].raised(j), scale.gain, rest);
          if (kFloats && isnan(sigmas[j])) missing |= 1U << j;
        }
        visit(first + i, sigmas, missing);
      }
    }
  }

  // The lane's counts of samples if none is missing.
  __device__ StripSums<float>::OfLane full_counts(const Cleaning& cleaning) const {
    StripSums<float>::OfLane counts;
    for (float& count : counts.at)
      count = static_cast<float>(static_cast<int>(cleaning.half_group(eighth * kBlockWarps + warp).size()));
    return counts;
  }

  int beam;
  int eighth;
  int warp;
  int first_time;   // the strip's first spectrum
  int time;         // the lane's
  Index first_row;  // the strip's, counted through all beams
};

// Writes the strip's sums of its eighth. At the end, thread t adds up the warps' sums of spectrum t.
template <class Sample, bool AnyMode>
__global__ void __launch_bounds__(kBlockThreads, 3) eighth_kernel(Cleaning cleaning) {
  __shared__ StripSums<float> shared[3];
  const ScaledStrip strip(cleaning);
  if (cleaning.skips(strip.beam)) return;
  StripSums<float>::OfLane sums{};
  StripSums<float>::OfLane lows{};
  auto& counts = shared[1].lanes[strip.warp][lane_index()];
  counts = strip.full_counts(cleaning);
  strip.for_each_channel<Sample, AnyMode>(cleaning,
                                          [&](int, float(&sigmas)[kScaledByLane], unsigned missing) {
                                            if (missing != 0) leave_out(missing, sigmas, counts);
#pragma unroll
                                            for (int i = 0; i < kScaledByLane; ++i) {
                                              const float low = fminf(sigmas[i], 0);
                                              lows.at[i] += low * low;
                                              sums.at[i] += sigmas[i];
                                            }
                                          });
  shared[0].lanes[strip.warp][lane_index()] = sums;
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
  __shared__ StripSums<int> all_sums;
  __shared__ StripSums<float> all_counts;
  const ScaledStrip strip(cleaning);
  // What follows is to_history(), without its conversions, which are slow. A sample is first brought between
  // 0 and 1, where a GPU clamps it at no cost. Adding kRounder then rounds a float to a whole number, and
  // leaves that in its low bits.
  constexpr float kSpan = 2 * kHistoryLimit;
  constexpr float kRounder = 1.5F * (1 << 23);
  const auto* all_weights =
      in_registers(cleaning.weights + (strip.first_row + Index{lane_index()} * kScaledByLane) * kQuarters +
                   strip.eighth / 2);
  float weights[kScaledByLane];
  unsigned dropouts = 0;
#pragma unroll
  for (Index i = 0; i < kScaledByLane; ++i) {
    const float weight = all_weights[i * kQuarters];
    dropouts |= isnan(weight) ? 1U << i : 0;
    weights[i] = isnan(weight) ? 0 : weight * (kHistorySigma / kSpan);
  }
  auto& counts = all_counts.lanes[strip.warp][lane_index()];
  counts = strip.full_counts(cleaning);
  // The sums of the whole cells of the spike test, and of the present cell. That takes all the bits of each
  // float, so it starts with those of kRounder subtracted for each of its channels.
  StripSums<int>::OfLane sums{};
  unsigned cell[kScaledByLane];
  const unsigned empty_cell = -(__float_as_uint(kRounder) * cleaning.spike_test.channels);
  for (unsigned& sum : cell) sum = empty_cell;
  int lacking = cleaning.spike_test.channels;
  unsigned spikes = 0;  // a bit for each of the lane's spectra in which a cell has passed
  std::int16_t* const cleaned = in_registers(cleaning.cleaned.row(strip.beam, 0) + strip.time);
  strip.for_each_channel<Sample, AnyMode>(
      cleaning, [&](int channel, float(&sigmas)[kScaledByLane], unsigned missing) {
        missing |= dropouts;
        if (missing != 0) leave_out(missing, sigmas, counts);
        unsigned bits[kScaledByLane];
#pragma unroll
        for (int i = 0; i < kScaledByLane; ++i) {
          bits[i] = __float_as_uint(
              fmaf(__saturatef(fmaf(sigmas[i], weights[i], 0.5F)), kSpan, kRounder - kHistoryLimit));
          cell[i] += bits[i];
        }
        if (missing != 0) {
#pragma unroll
          for (int i = 0; i < kScaledByLane; ++i)
            bits[i] = (missing >> i & 1) != 0 ? static_cast<std::uint16_t>(kAbsent) : bits[i];
        }
        const auto pair = [&](int i) { return __byte_perm(bits[i], bits[i + 1], 0x5410); };
        *reinterpret_cast<uint4*>(cleaned + Index{channel} * cleaning.cleaned.chunk) = {pair(0), pair(2),
                                                                                        pair(4), pair(6)};
        if (--lacking > 0) return;
        lacking = cleaning.spike_test.channels;
        int highest = 0;
        for (const unsigned sum : cell) highest = max(highest, static_cast<int>(sum));
        if (highest > cleaning.spike_test.limit) {
#pragma unroll
          for (int i = 0; i < kScaledByLane; ++i)
            spikes |= static_cast<int>(cell[i]) > cleaning.spike_test.limit ? 1U << i : 0;
        }
#pragma unroll
        for (int i = 0; i < kScaledByLane; ++i) {
          sums.at[i] += static_cast<int>(cell[i]);
          cell[i] = empty_cell;
        }
      });
#pragma unroll
  for (int i = 0; i < kScaledByLane; ++i)
    sums.at[i] += static_cast<int>(cell[i] + lacking * __float_as_uint(kRounder));
  for (; spikes != 0; spikes &= spikes - 1) {
    atomicOr(cleaning.spikes + strip.first_row + Index{lane_index()} * kScaledByLane +
                 __ffs(static_cast<int>(spikes)) - 1,
             1U << (strip.eighth * kEighthGroups + strip.warp / 2));
  }
  all_sums.lanes[strip.warp][lane_index()] = sums;
  __syncthreads();
  struct alignas(16) EighthGroups {
    GroupSum at[kEighthGroups];
  } groups;
  const auto spectrum = static_cast<int>(threadIdx.x);
#pragma unroll
  for (int i = 0; i < kEighthGroups; ++i) {
    const float count = all_counts.at(2 * i, spectrum) + all_counts.at(2 * i + 1, spectrum);
    const int sum = all_sums.at(2 * i, spectrum) + all_sums.at(2 * i + 1, spectrum);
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
