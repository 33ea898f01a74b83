// The GPU's kernels for the common mode: pipeline/pulse/cleaning/hum.hpp and common_mode.hpp.

#include "gpu/pulse/block_team.cuh"
#include "gpu/pulse/kernels.hpp"
#include "gpu/pulse/slice_lanes.cuh"
#include "pipeline/pulse/cleaning/common_mode.hpp"

namespace beamsift::gpu {
namespace {

// A warp takes this many channels in turn, which share its sums of the mode.
using ModeChannels = WarpChannels<4>;

// The common mode in one lane's spectra.
struct LaneMode {
  template <class Sample>
  __device__ explicit LaneMode(const SliceLanes<Sample>& lanes) {
    float lowest = INFINITY;
    float highest = -INFINITY;
    lanes.template for_each_probe<1>([&](int time, const auto&, std::uint32_t) {
      const auto modes = lanes.modes_from(time);
      sums.count += kPaddingProbe;
#pragma unroll
      for (int i = 0; i < kPaddingProbe; ++i) {
        sums.add_present(0, modes[i]);
        lowest = fminf(lowest, modes[i]);
        highest = fmaxf(highest, modes[i]);
      }
    });
    mean = sums.levels / sums.count;
    reach = fmaxf(highest - mean, mean - lowest);
  }

  ModeSums sums;  // with samples of 0
  float mean;
  float reach;  // the furthest that it is from its mean
};

// One lane's sums of a channel of bytes, none of which is missing. They give the sums of its slice without
// any multiple of the mode, so the samples need not be read twice.
class WholeBytes {
 public:
  using Probe = SliceLanes<std::uint8_t>::Probe;

  __device__ WholeBytes(const SliceLanes<std::uint8_t>& lanes, const LaneMode& mode) : mode_(mode) {
    lanes.for_each_probe<4>([&](int time, const Probe& probe, std::uint32_t its_missing) {
      const auto modes = lanes.modes_from(time);
      missing |= its_missing;
      add_whole_probe(raw_, probe);
#pragma unroll
      for (int i = 0; i < kPaddingProbe; ++i) products_ += probe.raised(i) * modes[i];
    });
    products_ -= (raw_.pivot + Probe::kRaise) * mode.sums.levels;
  }

  // The samples count from `start`.
  __device__ ModeSums mode_sums(float start) const {
    ModeSums sums = mode_.sums;
    sums.samples = raw_.sum + (raw_.pivot - start) * sums.count;
    sums.products = products_ + (raw_.pivot - start) * sums.levels;
    return sums;
  }

  // Neither extreme is exact, but neither is too low. So if these sums are not lopsided, the true ones are
  // not.
  __device__ SliceSums without(float multiple) const {
    const float covariance = products_ - mode_.mean * raw_.sum;
    const float spread = mode_.sums.squares - mode_.mean * mode_.sums.levels;
    const float reach = fabsf(multiple) * mode_.reach;
    return {raw_.pivot - multiple * mode_.mean,
            raw_.sum,
            raw_.squares + multiple * (multiple * spread - 2 * covariance),
            raw_.count,
            raw_.lowest + reach,
            raw_.highest + reach};
  }

  std::uint32_t missing = 0;  // if this is not 0, the sums are void

 private:
  const LaneMode& mode_;
  SliceSums raw_;
  float products_ = 0;  // of the mode and the distance from the pivot
};

// Writes the channel's multiple of the mode, and returns it. Each lane comes with its own sums.
template <class Sample>
__device__ float fit_multiple(const Cleaning& cleaning, const SliceLanes<Sample>& lanes, ModeSums own) {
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
  return multiple;
}

template <class Sample>
__device__ void fit_channel(const Cleaning& cleaning, const SliceLanes<Sample>& lanes, const LaneMode& mode) {
  const float start = cleaning.scales[lanes.item].start;
  float multiple = 0;
  bool fitted = false;
  if constexpr (sizeof(Sample) == 1) {
    const WholeBytes bytes(lanes, mode);
    fitted = __ballot_sync(kWholeWarp, bytes.missing != 0) == 0;
    if (fitted) {
      multiple = fit_multiple(cleaning, lanes, bytes.mode_sums(start));
      const SliceSums sums = lanes.of_both(bytes.without(multiple));
      if (__ballot_sync(kWholeWarp, sums.is_lopsided()) == 0) return lanes.write(sums.plain());
    }
  }
  if (!fitted) {
    ModeSums own;
    lanes.template for_each_probe<2>([&](int time, const auto& probe, std::uint32_t missing) {
      const auto modes = lanes.modes_from(time);
      float samples[kPaddingProbe];
      probe.unpack(missing, samples);
#pragma unroll
      for (int i = 0; i < kPaddingProbe; ++i) own.add(samples[i] - start, modes[i]);
    });
    multiple = fit_multiple(cleaning, lanes, own);
  }
  lanes.write(lanes.template finish<true>(lanes.template sums<true>(multiple), multiple));
}

template <class Sample>
__global__ void __launch_bounds__(kBlockThreads, sizeof(Sample) == 1 ? 3 : 2)
    common_mode_kernel(Cleaning cleaning) {
  // Each lane reads its own part of the mode, which is slow but in shared memory. With a gap after each
  // slice, the lanes read different banks there.
  constexpr int kSharedSpectra = 4096;
  __shared__ uint4 shared_modes[kSharedSpectra / 4 + kSlices];
  const ModeChannels own(cleaning);
  if (!cleaning.has_mode(own.beam)) return;
  const float* modes = cleaning.modes + Index{own.beam} * cleaning.cleaned.chunk;
  if (cleaning.cleaned.chunk <= kSharedSpectra) {
    const int slice_bits = __ffs(cleaning.slice_spectra() / 4) - 1;
    for (auto i = static_cast<int>(threadIdx.x); i < cleaning.cleaned.chunk / 4; i += kBlockThreads)
      shared_modes[i + (i >> slice_bits)] = reinterpret_cast<const uint4*>(modes)[i];
    modes = reinterpret_cast<const float*>(shared_modes + lane_index() / 2);
    __syncthreads();
  }
  const LaneMode mode(SliceLanes<Sample>(cleaning, own.beam, 0, modes));
#pragma unroll 1
  for (int channel = own.channels.begin; channel < own.channels.end; ++channel)
    fit_channel(cleaning, SliceLanes<Sample>(cleaning, own.beam, channel, modes), mode);
}

// Each block judges one beam.
__global__ void judge_kernel(Cleaning cleaning, CommonModeRoom room) {
  using Team = BlockTeam<4>;
  __shared__ Team::Mail mail;
  Team team(mail);
  CommonModeJudge<Team>(cleaning, room, blockIdx.x, team).run();
}

}  // namespace

void GpuPulseKernels::judge_common_modes(const Cleaning& cleaning, const CommonModeRoom& room) {
  launch(target_, Blocks{cleaning.cleaned.beams}, judge_kernel, cleaning, room);
}

void fit_common_modes(const LaunchTarget& where, const Cleaning& cleaning) {
  cleaning.rows.with_type([&](auto zero) {
    launch(where, ModeChannels::blocks(cleaning), common_mode_kernel<decltype(zero)>, cleaning);
  });
}

}  // namespace beamsift::gpu
