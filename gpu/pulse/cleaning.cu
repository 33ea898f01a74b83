// The GPU's kernels that measure and scale the channels, for pipeline/pulse/cleaning/. Neighbouring lanes
// hold neighbouring spectra of one channel, so a sum over channels stays in a thread's registers.

#include "gpu/pulse/cleaning.cuh"
#include "gpu/pulse/kernels.hpp"
#include "pipeline/pulse/cleaning/common_mode.hpp"
#include "pipeline/pulse/cleaning/spectra.hpp"
#include "pipeline/pulse/cleaning/swells.hpp"

namespace beamsift::gpu {
namespace {

// Each thread runs the step for one item: a channel or a spectrum of one beam.
template <void (*Step)(const Cleaning&, Index)>
__global__ void step_kernel(Cleaning cleaning, Index count) {
  if (thread_index() < count) Step(cleaning, thread_index());
}

template <void (*Step)(const Cleaning&, Index)>
void run_step(const LaunchTarget& where, const Cleaning& cleaning, Index count) {
  launch(where, count, step_kernel<Step>, cleaning, count);
}

// One warp measures one channel. Lanes 2 s and 2 s + 1 share slice s, and take its probes of kPaddingProbe
// spectra in turn, so that together they read whole sectors of memory.
template <class Sample>
class SliceLanes {
 public:
  using Probe = RowPiece<Sample, kPaddingProbe>;
  static_assert(2 * kSlices == kWarpThreads);

  __device__ explicit SliceLanes(const Cleaning& cleaning)
      : item(warp_index()),
        beam(static_cast<int>(item) / cleaning.cleaned.channels),
        channel(static_cast<int>(item) % cleaning.cleaned.channels),
        slice(lane_index() / 2),
        cleaning_(cleaning) {}

  // Calls visit(time, probe, missing) for each of the lane's probes. `AtOnce` are loaded together.
  template <int AtOnce, class Visit>
  __device__ void for_each_probe(const Visit& visit) const {
    const int length = cleaning_.slice_spectra();
    const int end = (slice + 1) * length;
    for (int first = slice * length + lane_index() % 2 * kPaddingProbe; first < end;
         first += AtOnce * kApart) {
      Probe probes[AtOnce];
      std::uint32_t missing[AtOnce];
#pragma unroll
      for (int i = 0; i < AtOnce; ++i) {
        const int time = first + i * kApart < end ? first + i * kApart : first;
        probes[i] = Probe::at(cleaning_.rows, item, time);
        missing[i] = cleaning_.rows.missing_from(item, time) & ((1U << kPaddingProbe) - 1);
      }
#pragma unroll
      for (int i = 0; i < AtOnce; ++i) {
        if (first + i * kApart < end) visit(first + i * kApart, probes[i], missing[i]);
      }
    }
  }

  // The common mode in a probe's spectra.
  __device__ RowPiece<float, kPaddingProbe> modes_from(int time) const {
    return *reinterpret_cast<const RowPiece<float, kPaddingProbe>*>(
        cleaning_.modes + Index{beam} * cleaning_.cleaned.chunk + time);
  }

  // The SliceSums of the slice's samples that are under `limit`, once they have lost that multiple of the
  // common mode. Both of the slice's lanes must call this, and both get the result.
  template <bool HasMode>
  __device__ SliceSums sums_below(float limit, float multiple) const {
    SliceSums sums;
    for_each_probe<1>([&](int time, const Probe& probe, std::uint32_t missing) {
      float samples[kPaddingProbe];
      probe.unpack(missing, samples);
      if constexpr (HasMode) {
        const auto modes = modes_from(time);
#pragma unroll
        for (int i = 0; i < kPaddingProbe; ++i) samples[i] -= multiple * zero_if_nan(modes[i]);
      }
#pragma unroll
      for (int i = 0; i < kPaddingProbe; ++i) sums.add(samples[i] < limit ? samples[i] : NAN);
    });
    return of_both(sums);
  }

  __device__ SliceSums of_both(const SliceSums& own) const {
    const SliceSums other = of_partner_lane(own, 1, 3U << 2 * slice);
    return lane_index() % 2 == 0 ? own.with(other) : other.with(own);
  }

  template <bool HasMode>
  __device__ void write(const SliceSums& sums, float multiple) const {
    const Slice own = sums.finish([&](float limit) { return sums_below<HasMode>(limit, multiple); });
    if (lane_index() % 2 == 0) cleaning_.slices[cleaning_.slice_place(beam, slice, channel)] = own;
  }

  const Index item;
  const int beam;
  const int channel;
  const int slice;

 private:
  static constexpr int kApart = 2 * kPaddingProbe;
  const Cleaning& cleaning_;
};

// The first measurement of the slices. It sums them as if no sample were missing or were padding, and starts
// again if that may be wrong.
template <class Sample>
__global__ void slice_kernel(Cleaning cleaning) {
  using Probe = typename SliceLanes<Sample>::Probe;
  if (warp_index() >= cleaning.channel_count()) return;
  const SliceLanes<Sample> lanes(cleaning);
  SliceSums sums;
  bool holes = false;
  bool flat = false;
  lanes.template for_each_probe<sizeof(Sample) == 1 ? 4 : 2>(
      [&](int, const Probe& probe, std::uint32_t missing) {
        if (sums.count == 0) sums.pivot = probe[0];
        sums.count += kPaddingProbe;
#pragma unroll
        for (int i = 0; i < kPaddingProbe; ++i) sums.add_distance(probe[i] - sums.pivot);
        bool same = missing == 0;
#pragma unroll
        for (int i = 1; i < Probe::kWords; ++i) same = same && probe.words[i] == probe.words[0];
        flat = flat || same;
        holes = holes || missing != 0;
      });
  if (__ballot_sync(kWholeWarp, flat) != 0) {
    __syncwarp();
    if (lane_index() == 0) blank_runs<Sample>(cleaning.rows, lanes.item);
    __syncwarp();
    holes = true;
  }
  const bool again = __ballot_sync(kWholeWarp, holes || isnan(sums.sum)) != 0;
  lanes.template write<false>(again ? lanes.template sums_below<false>(INFINITY, 0) : lanes.of_both(sums), 0);
}

// Fits the common mode to a channel, and measures its slices without it.
template <class Sample>
__global__ void common_mode_kernel(Cleaning cleaning) {
  using Probe = typename SliceLanes<Sample>::Probe;
  if (warp_index() >= cleaning.channel_count()) return;
  const SliceLanes<Sample> lanes(cleaning);
  if (!cleaning.has_mode(lanes.beam)) return;
  const float start = cleaning.scales[lanes.item].start;
  ModeSums own;
  lanes.template for_each_probe<2>([&](int time, const Probe& probe, std::uint32_t missing) {
    float samples[kPaddingProbe];
    probe.unpack(missing, samples);
    const auto modes = lanes.modes_from(time);
#pragma unroll
    for (int i = 0; i < kPaddingProbe; ++i) own.add(samples[i] - start, modes[i]);
  });
  const ModeSums other = of_partner_lane(own, 1);
  ModeMultiple fit;
  if (lane_index() % 2 == 0) {
    fit.add(cleaning, lanes.beam, lanes.channel, lanes.slice,
            {own.count + other.count, own.levels + other.levels, own.samples + other.samples,
             own.squares + other.squares, own.products + other.products});
  }
  const float multiple = joined_over_warp(fit, [](ModeMultiple some, const ModeMultiple& more) {
                           some.add(more);
                           return some;
                         }).value();
  if (lane_index() == 0) cleaning.scales[lanes.item].multiple = multiple;
  lanes.template write<true>(lanes.template sums_below<true>(INFINITY, multiple), multiple);
}

// A block scales one eighth of the band in a strip of spectra, of which each lane holds kScaledByLane. Each
// group of the eighth has two warps, which take its channels in turn. The blocks are numbered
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
    time = block % strips * kScaledSpectra + lane_index() * kScaledByLane;
    first_row = Index{beam} * cleaning.cleaned.chunk + Index{block % strips} * kScaledSpectra;
  }

  // Calls visit(channel, sigmas) for each of the warp's channels, with the lane's samples in standard
  // deviations. Several channels are loaded together, so that their loads overlap. `Again` is
  // Cleaning::again.
  template <class Sample, bool Again, class Visit>
  __device__ void for_each_channel(const Cleaning& cleaning, const Visit& visit) const {
    constexpr int kAtOnce = sizeof(Sample) == 1 ? 4 : 2;
    using Piece = RowPiece<Sample, kScaledByLane>;
    float modes[kScaledByLane] = {};
    if (Again && cleaning.has_mode(beam)) {
#pragma unroll
      for (int i = 0; i < kScaledByLane; ++i)
        modes[i] = zero_if_nan(cleaning.modes[Index{beam} * cleaning.cleaned.chunk + time + i]);
    }
    const int slice = time / cleaning.slice_spectra();
    const Range channels = cleaning.group(eighth * kEighthGroups + warp / 2);
    const auto end = static_cast<int>(channels.end);
    const int base = beam * cleaning.cleaned.channels;
    for (int first = static_cast<int>(channels.begin) + warp % 2; first < end; first += 2 * kAtOnce) {
      Piece pieces[kAtOnce];
      std::uint32_t missing[kAtOnce];
      ChannelScale scales[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const int item = base + (first + 2 * i < end ? first + 2 * i : first);
        pieces[i] = Piece::at(cleaning.rows, item, time);
        missing[i] = cleaning.rows.missing_from(item, time);
        scales[i] = cleaning.scales[item];
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        if (first + 2 * i >= end) break;
        ChannelScale scale = cleaning.scale_from(scales[i], beam, first + 2 * i, slice, time);
        if (!Again) scale.multiple = 0;
        float sigmas[kScaledByLane];
        pieces[i].unpack(missing[i], sigmas);
#pragma unroll
        for (int j = 0; j < kScaledByLane; ++j) sigmas[j] = scale.apply(sigmas[j], j, modes[j]);
        visit(first + 2 * i, sigmas);
      }
    }
  }

  int beam;
  int eighth;
  int warp;
  int time;         // the lane's first spectrum
  Index first_row;  // the strip's first spectrum, counted through all beams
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

// Writes the strip's part of the EighthSums. At the end, thread t adds up the warps' sums of spectrum t.
template <class Sample, bool Again>
__global__ void __launch_bounds__(kBlockThreads, 3) eighth_kernel(Cleaning cleaning) {
  __shared__ StripSums<float> shared[3];
  const ScaledStrip strip(cleaning);
  if (cleaning.skips(strip.beam)) return;
  StripSums<float>::OfLane sums{};
  StripSums<float>::OfLane counts{};
  StripSums<float>::OfLane lows{};
  strip.for_each_channel<Sample, Again>(cleaning, [&](int, const float(&sigmas)[kScaledByLane]) {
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
  EighthSums& out = cleaning.eighths[strip.first_row + threadIdx.x];
  out.sums[strip.eighth] = total(shared[0]);
  out.counts[strip.eighth] = total(shared[1]);
  out.lows[strip.eighth] = total(shared[2]);
}

// Writes the strip's cleaned samples. At the end, thread t writes the sums of the groups in spectrum t.
template <class Sample, bool Again>
__global__ void __launch_bounds__(kBlockThreads, 3) store_kernel(Cleaning cleaning) {
  __shared__ StripSums<int> shared[2];
  const ScaledStrip strip(cleaning);
  float weights[kScaledByLane];
#pragma unroll
  for (int i = 0; i < kScaledByLane; ++i) {
    const Index row = strip.first_row + Index{lane_index()} * kScaledByLane + i;
    weights[i] = cleaning.weights[row * kQuarters + strip.eighth / 2];
  }
  StripSums<int>::OfLane sums{};
  StripSums<int>::OfLane counts{};
  strip.for_each_channel<Sample, Again>(cleaning, [&](int channel, const float(&sigmas)[kScaledByLane]) {
    int samples[kScaledByLane];
#pragma unroll
    for (int i = 0; i < kScaledByLane; ++i) {
      // This is to_history(), without its conversions, which are slow: adding 1.5 * 2^23 rounds a float to a
      // whole number, and leaves that in its low bits.
      constexpr float kRounder = 12582912;
      const float scaled = sigmas[i] * (weights[i] * kHistorySigma);
      const float bounded = fminf(fmaxf(scaled, -kHistoryLimit), kHistoryLimit);
      samples[i] = static_cast<int>(__float_as_uint(bounded + kRounder) - __float_as_uint(kRounder));
      if (isnan(scaled)) {
        samples[i] = kAbsent;
      } else {
        sums.at[i] += samples[i];
        counts.at[i] += 1;
      }
    }
    const auto pair = [&](int i) { return __byte_perm(samples[i], samples[i + 1], 0x5410); };
    *reinterpret_cast<uint4*>(cleaning.cleaned.row(strip.beam, channel) + strip.time) = {pair(0), pair(2),
                                                                                         pair(4), pair(6)};
  });
  shared[0].lanes[strip.warp][lane_index()] = sums;
  shared[1].lanes[strip.warp][lane_index()] = counts;
  __syncthreads();
  struct alignas(16) EighthGroups {
    GroupSum at[kEighthGroups];
  } groups;
  const auto spectrum = static_cast<int>(threadIdx.x);
#pragma unroll
  for (int i = 0; i < kEighthGroups; ++i) {
    const auto total = [&](const StripSums<int>& all) {
      return static_cast<float>(all.at(2 * i, spectrum) + all.at(2 * i + 1, spectrum));
    };
    groups.at[i] = {total(shared[0]) / kHistorySigma, total(shared[1])};
  }
  reinterpret_cast<EighthGroups*>(cleaning.groups + (strip.first_row + spectrum) * kGroups)[strip.eighth] =
      groups;
}

Blocks scaled_strips(const Cleaning& cleaning) {
  return {cleaning.spectrum_count() / kScaledSpectra * kEighths};
}

}  // namespace

void GpuPulseKernels::measure_channels(const Cleaning& cleaning) {
  const Index channels = cleaning.channel_count();
  const bool again = cleaning.again;
  cleaning.rows.with_type([&](auto zero) {
    using Sample = decltype(zero);
    launch(target_, channels * kWarpThreads, again ? common_mode_kernel<Sample> : slice_kernel<Sample>,
           cleaning);
    run_step<follow_channel>(target_, cleaning, channels);
    run_step<flag_channel>(target_, cleaning, channels);
    if (again) run_step<follow_swell>(target_, cleaning, channels);
    launch(target_, scaled_strips(cleaning),
           again ? eighth_kernel<Sample, true> : eighth_kernel<Sample, false>, cleaning);
  });
  if (!again) run_step<level_spectrum>(target_, cleaning, cleaning.spectrum_count());
}

void GpuPulseKernels::store_chunk(const Cleaning& cleaning) {
  run_step<tally_spectrum>(target_, cleaning, cleaning.spectrum_count());
  cleaning.rows.with_type([&](auto zero) {
    using Sample = decltype(zero);
    launch(target_, scaled_strips(cleaning),
           cleaning.again ? store_kernel<Sample, true> : store_kernel<Sample, false>, cleaning);
  });
}

}  // namespace beamsift::gpu
