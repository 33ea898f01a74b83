// The GPU's kernels that measure the channels, for pipeline/pulse/cleaning/.

#include "gpu/pulse/block_team.cuh"
#include "gpu/pulse/kernels.hpp"
#include "pipeline/pulse/cleaning/common_mode.hpp"
#include "pipeline/pulse/cleaning/spectra.hpp"
#include "pipeline/pulse/cleaning/swells.hpp"

namespace beamsift::gpu {
namespace {

// SliceSums::add() for each sample of a probe, as if none were missing.
template <class Floats>
__device__ void add_whole_probe(SliceSums& sums, const Floats& probe) {
  if (sums.count == 0) sums.pivot = probe[0];
  sums.count += kPaddingProbe;
#pragma unroll
  for (int i = 0; i < kPaddingProbe; ++i) sums.add_distance(probe[i] - sums.pivot);
}

// The warps of a block take neighbouring channels of one beam. The last block of a beam may have too many.
struct WarpChannel {
  int beam;
  int channel;
};
__host__ __device__ int blocks_of_beam(const Cleaning& cleaning) {
  return (cleaning.cleaned.channels + kBlockWarps - 1) / kBlockWarps;
}
__device__ WarpChannel own_channel(const Cleaning& cleaning) {
  const auto block = static_cast<int>(blockIdx.x);
  return {block / blocks_of_beam(cleaning), block % blocks_of_beam(cleaning) * kBlockWarps + uniform_warp()};
}

// One warp measures one channel. Lanes 2 s and 2 s + 1 share slice s, and take its probes of kPaddingProbe
// spectra in turn, so that together they read whole sectors of memory.
template <class Sample>
class SliceLanes {
 public:
  using Probe = RowPiece<Sample, kPaddingProbe>;
  static_assert(2 * kSlices == kWarpThreads);

  __device__ SliceLanes(const Cleaning& cleaning, int its_beam, int its_channel)
      : item(Index{its_beam} * cleaning.cleaned.channels + its_channel),
        beam(its_beam),
        channel(its_channel),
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
    return *reinterpret_cast<const RowPiece<float, kPaddingProbe>*>(modes + time);
  }

  // Calls visit(samples, whole) for each of the lane's probes, once they have lost that multiple of the
  // common mode. If `whole` is false, some may be NaN.
  template <bool HasMode, class Visit>
  __device__ void for_each_unpacked(float multiple, const Visit& visit) const {
    for_each_probe<1>([&](int time, const Probe& probe, std::uint32_t missing) {
      float samples[kPaddingProbe];
      probe.unpack(missing, samples);
      if constexpr (HasMode) {
        const auto levels = modes_from(time);
#pragma unroll
        for (int i = 0; i < kPaddingProbe; ++i) samples[i] -= multiple * levels[i];
      }
      visit(samples, sizeof(Sample) == 1 && missing == 0);
    });
  }

  // The SliceSums of those samples in the slice. Both of the slice's lanes must call this, and both get the
  // result.
  template <bool HasMode>
  __device__ SliceSums sums(float multiple) const {
    SliceSums own;
    for_each_unpacked<HasMode>(multiple, [&](const float(&samples)[kPaddingProbe], bool whole) {
      if (HasMode && whole) return add_whole_probe(own, samples);
#pragma unroll
      for (const float sample : samples) own.add(sample);
    });
    return of_both(own);
  }

  // The same for the samples that are under `limit`, and without their extremes. With the limit as the pivot,
  // the others and NaN need no test.
  template <bool HasMode>
  __device__ SliceSums sums_below(float limit, float multiple) const {
    SliceSums own{limit};
    for_each_unpacked<HasMode>(multiple, [&](const float(&samples)[kPaddingProbe], bool) {
#pragma unroll
      for (const float sample : samples) {
        own.add_distance(fminf(sample - limit, 0));
        if (sample < limit) ++own.count;
      }
    });
    return of_both(own);
  }

  __device__ SliceSums of_both(const SliceSums& own) const {
    const SliceSums other = of_partner_lane(own, 1, 3U << 2 * slice);
    return lane_index() % 2 == 0 ? own.with(other) : other.with(own);
  }

  template <bool HasMode>
  __device__ void write(const SliceSums& all, float multiple) const {
    const Slice own = all.finish([&](float limit) { return sums_below<HasMode>(limit, multiple); });
    if (lane_index() % 2 == 0) cleaning_.slices[cleaning_.slice_place(beam, slice, channel)] = own;
  }

  const Index item;
  const int beam;
  const int channel;
  const int slice;
  const float* modes = nullptr;  // [spectrum]: the common mode, which need be right only in the lane's slice

 private:
  static constexpr int kApart = 2 * kPaddingProbe;
  const Cleaning& cleaning_;
};

// Bytes are summed four at a time. Their extremes are found two at a time, as the high bytes of 16-bit
// numbers.
__device__ void add_whole_probe(SliceSums& sums, const RowPiece<std::uint8_t, kPaddingProbe>& probe) {
  unsigned sum = 0;
  unsigned squares = 0;
  unsigned lowest = ~0U;
  unsigned highest = 0;
#pragma unroll
  for (const unsigned word : probe.words) {
    sum = __dp4a(word, 0x01010101U, sum);
    squares = __dp4a(word, word, squares);
    lowest = __vminu2(lowest, __vminu2(word, word << 8));
    highest = __vmaxu2(highest, __vmaxu2(word, word << 8));
  }
  if (sums.count == 0) sums.pivot = probe[0];
  const float distances = static_cast<float>(sum) - kPaddingProbe * sums.pivot;
  sums.count += kPaddingProbe;
  sums.sum += distances;
  sums.squares += static_cast<float>(squares) - sums.pivot * (static_cast<float>(sum) + distances);
  const RowPiece<std::uint8_t, 8> extremes{{lowest, highest}};
  sums.lowest = fminf(sums.lowest, fminf(extremes[1], extremes[3]) - sums.pivot);
  sums.highest = fmaxf(sums.highest, fmaxf(extremes[5], extremes[7]) - sums.pivot);
}

// The first measurement of the slices. It sums them as if no sample were missing or were padding, and starts
// again if that may be wrong.
template <class Sample>
__global__ void slice_kernel(Cleaning cleaning) {
  using Probe = typename SliceLanes<Sample>::Probe;
  const auto [beam, channel] = own_channel(cleaning);
  if (channel >= cleaning.cleaned.channels) return;
  const SliceLanes<Sample> lanes(cleaning, beam, channel);
  SliceSums sums;
  bool holes = false;
  bool flat = false;
  lanes.template for_each_probe<sizeof(Sample) == 1 ? 4 : 2>(
      [&](int, const Probe& probe, std::uint32_t missing) {
        add_whole_probe(sums, probe);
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
  lanes.template write<false>(again ? lanes.template sums<false>(0) : lanes.of_both(sums), 0);
}

// Fits the common mode to a channel, and measures its slices without it.
template <class Sample>
__global__ void common_mode_kernel(Cleaning cleaning) {
  using Probe = typename SliceLanes<Sample>::Probe;
  // Each lane reads its own part of the mode, which is slow but in shared memory. With a gap after each
  // slice, the lanes read different banks there.
  constexpr int kSharedSpectra = 4096;
  __shared__ uint4 shared_modes[kSharedSpectra / 4 + kSlices];
  const auto [beam, channel] = own_channel(cleaning);
  if (!cleaning.has_mode(beam)) return;
  SliceLanes<Sample> lanes(cleaning, beam, channel);
  lanes.modes = cleaning.modes + Index{beam} * cleaning.cleaned.chunk;
  if (cleaning.cleaned.chunk <= kSharedSpectra) {
    const int slice_bits = __ffs(cleaning.slice_spectra() / 4) - 1;
    for (auto i = static_cast<int>(threadIdx.x); i < cleaning.cleaned.chunk / 4; i += kBlockThreads)
      shared_modes[i + (i >> slice_bits)] = reinterpret_cast<const uint4*>(lanes.modes)[i];
    lanes.modes = reinterpret_cast<const float*>(shared_modes + lanes.slice);
    __syncthreads();
  }
  if (channel >= cleaning.cleaned.channels) return;
  const float start = cleaning.scales[lanes.item].start;
  ModeSums own;
  lanes.template for_each_probe<2>([&](int time, const Probe& probe, std::uint32_t missing) {
    const auto modes = lanes.modes_from(time);
    if (sizeof(Sample) == 1 && missing == 0) {
      own.count += kPaddingProbe;
#pragma unroll
      for (int i = 0; i < kPaddingProbe; ++i)
        own.add_present(probe.raised(i) - (start + Probe::kRaise), modes[i]);
      return;
    }
    float samples[kPaddingProbe];
    probe.unpack(missing, samples);
#pragma unroll
    for (int i = 0; i < kPaddingProbe; ++i) own.add(samples[i] - start, modes[i]);
  });
  const ModeSums other = of_partner_lane(own, 1);
  // Both lanes of a slice work out its fits, and then each adds up one kind over the slices.
  const ModeParts parts =
      mode_parts(cleaning, lanes.beam, lanes.channel, lanes.slice,
                 {own.count + other.count, own.levels + other.levels, own.samples + other.samples,
                  own.squares + other.squares, own.products + other.products});
  ModeFit fit = lane_index() % 2 == 0 ? parts.all : parts.quiet;
#pragma unroll
  for (int mask = kWarpThreads / 2; mask > 1; mask /= 2) fit.add(of_partner_lane(fit, mask));
  const ModeFit second = of_partner_lane(fit, 1);
  const float multiple = (lane_index() % 2 == 0 ? ModeParts{fit, second} : ModeParts{second, fit}).multiple();
  if (lane_index() == 0) cleaning.scales[lanes.item].multiple = multiple;
  lanes.template write<true>(lanes.template sums<true>(multiple), multiple);
}

// Each block judges one beam.
__global__ void judge_kernel(Cleaning cleaning, CommonModeRoom room) {
  __shared__ BlockTeam::Mail mail;
  BlockTeam team(mail);
  CommonModeJudge<BlockTeam>(cleaning, room, blockIdx.x, team).run();
}

}  // namespace

void GpuPulseKernels::judge_common_modes(const Cleaning& cleaning, const CommonModeRoom& room) {
  launch(target_, Blocks{cleaning.cleaned.beams}, judge_kernel, cleaning, room);
}

void GpuPulseKernels::measure_channels(const Cleaning& cleaning) {
  const Index channels = cleaning.channel_count();
  if (!cleaning.again || cleaning.any_mode) {
    cleaning.rows.with_type([&](auto zero) {
      using Sample = decltype(zero);
      launch(target_, Blocks{Index{cleaning.cleaned.beams} * blocks_of_beam(cleaning)},
             cleaning.again ? common_mode_kernel<Sample> : slice_kernel<Sample>, cleaning);
    });
    run_step<follow_channel>(target_, cleaning, channels);
    run_step<flag_channel>(target_, cleaning, channels);
  }
  if (cleaning.again) run_step<follow_swell>(target_, cleaning, channels);
  sum_eighths(target_, cleaning);
  if (!cleaning.again) run_step<level_spectrum>(target_, cleaning, cleaning.spectrum_count());
}

}  // namespace beamsift::gpu
