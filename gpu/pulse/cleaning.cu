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
        for (int i = 0; i < kPaddingProbe; ++i) samples[i] -= multiple * modes[i];
        if (sizeof(Sample) == 1 && missing == 0 && std::isinf(limit)) return add_whole_probe(sums, samples);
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
  if (warp_index() >= cleaning.channel_count()) return;
  const SliceLanes<Sample> lanes(cleaning);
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
    if (sizeof(Sample) == 1 && missing == 0) {
      own.count += kPaddingProbe;
#pragma unroll
      for (int i = 0; i < kPaddingProbe; ++i) own.add_present(samples[i] - start, modes[i]);
      return;
    }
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
      launch(target_, channels * kWarpThreads,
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
