// The GPU's kernels that raise alarms, and that find and remove impulses: pipeline/pulse/cleaning/alarms.hpp
// and suspects.hpp.

#include "gpu/pulse/cleaning.cuh"
#include "gpu/pulse/kernels.hpp"
#include "pipeline/pulse/cleaning/finder.hpp"

namespace beamsift::gpu {
namespace {

static_assert(kGroups == kWarpThreads);

// The value of an alarm, which a whole warp measures. Lane g comes with the sum of group g, and then holds
// the sum of the run of groups that starts there. The runs double in length at each step.
__device__ std::uint8_t alarm_of_groups(GroupSum run) {
  // This spares most alarms their divisions. The margin is for rounding.
  constexpr float kNearly = 0.999F * kAlarmSnr * kAlarmSnr;
  GroupSum runs[6] = {run};
  bool near = run.sum * fabsf(run.sum) > kNearly * run.count;
#pragma unroll
  for (int step = 1, half = 1; half < kGroups; ++step, half *= 2) {
    run.sum += __shfl_sync(kWholeWarp, run.sum, (lane_index() + half) % kGroups);
    run.count += __shfl_sync(kWholeWarp, run.count, (lane_index() + half) % kGroups);
    const bool counts = lane_index() % half == 0 && lane_index() + 2 * half <= kGroups;
    runs[step] = {counts ? run.sum : 0, run.count};
    near = near || (counts && run.sum * fabsf(run.sum) > kNearly * run.count);
  }
  if (__ballot_sync(kWholeWarp, near) == 0) return 0;
  float best = 0;
#pragma unroll
  for (int step = 0; step < 6; ++step) best = fmaxf(best, signed_power(runs[step].sum, runs[step].count));
  return alarm_value(warp_max(best));
}

// The sum of the lane's group in some spectra. If `Open`, it is without the boxes that were left alone.
template <bool Open>
__device__ GroupSum lane_group_sum(const Alarms& alarms, Range spectra) {
  GroupSum total{0, 0};
#pragma unroll 8
  for (auto time = static_cast<int>(spectra.begin); time < static_cast<int>(spectra.end); ++time) {
    const GroupSum next =
        Open ? alarms.open(time, lane_index()) : alarms.groups[Index{time} * kGroups + lane_index()];
    total = {total.sum + next.sum, total.count + next.count};
  }
  return total;
}

// A warp measures those alarms of one width that start in a stretch of this many spectra, and lane i holds
// the i-th. The warps are numbered [beam][stretch][width].
constexpr int kAlarmStretch = kWidestAlarm / 2;
constexpr int kAlarmWidths = 7;
static_assert(kAlarmStretch == kWarpThreads && 1 << (kAlarmWidths - 1) == kWidestAlarm);

template <bool Renew>
__global__ void alarm_kernel(Alarms all) {
  const auto stretch = static_cast<int>(warp_index() / kAlarmWidths);
  const int beam = stretch / (all.chunk / kAlarmStretch);
  if (beam >= all.beams || (Renew && all.raised[beam] == 0)) return;
  const Alarms alarms = all.of_beam(beam);
  const AlarmRuns runs{all.chunk, 1 << warp_index() % kAlarmWidths};
  const int time = stretch % (all.chunk / kAlarmStretch) * kAlarmStretch;
  if (runs.width == 1) alarms.left[time + lane_index()] = 0;
  const int first = time / runs.stride;
  const bool holds = lane_index() < kAlarmStretch / runs.stride;
  std::uint8_t* values = alarms.values + runs.first + first;
  std::uint8_t own = 0;
  for (unsigned rest = __ballot_sync(kWholeWarp, holds && (!Renew || values[lane_index()] != 0)); rest != 0;
       rest &= rest - 1) {
    const int i = __ffs(static_cast<int>(rest)) - 1;
    const std::uint8_t value = alarm_of_groups(lane_group_sum<false>(alarms, runs.spectra(first + i)));
    if (lane_index() == i) own = value;
  }
  if (holds) values[lane_index()] = own;
  if (!Renew && own != 0) *alarms.raised = 1;
}

Index alarm_threads(const Alarms& alarms) {
  return Index{alarms.beams} * (alarms.chunk / kAlarmStretch) * kAlarmWidths * kWarpThreads;
}

// A block as a team. team.hpp states the contract.
class BlockTeam {
 public:
  // Room for one value from each warp. There are two, which combine() uses in turn, so that a warp can write
  // the next while another still reads the last.
  struct Mail {
    double values[2][kBlockWarps][3];
  };

  __device__ explicit BlockTeam(Mail& mail) : mail_(mail) {}

  template <class Body>
  __device__ void for_each(int count, const Body& body) const {
    for (auto i = static_cast<int>(threadIdx.x); i < count; i += static_cast<int>(blockDim.x)) body(i);
  }
  template <class Body>
  __device__ void for_each(int rows, int columns, const Body& body) const {
    for_each(rows * columns, [&](int i) { body(i / columns, i % columns); });
  }
  __device__ void sync() const { __syncthreads(); }

  template <class T, class Join>
  __device__ T combine(T value, const Join& join) {
    static_assert(sizeof(T) <= sizeof(mail_.values[0][0]));
    value = joined_over_warp(value, join);
    turn_ ^= 1;
    const auto of_warp = [&](unsigned warp) -> T& {
      return *reinterpret_cast<T*>(mail_.values[turn_][warp]);
    };
    if (lane_index() == 0) of_warp(threadIdx.x / kWarpThreads) = value;
    sync();
    value = of_warp(0);
    for (unsigned warp = 1; warp < blockDim.x / kWarpThreads; ++warp) value = join(value, of_warp(warp));
    return value;
  }

  // The alarms are dealt to the warps in turn. A warp looks at 32 of its own at a time, and then measures
  // those that are pending.
  __device__ void recheck(const Alarms& alarms, AlarmRuns runs, Range which) const {
    const auto warps = static_cast<int>(blockDim.x) / kWarpThreads;
    std::uint8_t* values = alarms.values + runs.first;
    for (Index first = which.begin + threadIdx.x / kWarpThreads; first < which.end; first += blockDim.x) {
      const Index own = first + Index{lane_index()} * warps;
      for (unsigned rest = __ballot_sync(kWholeWarp, own < which.end && is_pending(values[own])); rest != 0;
           rest &= rest - 1) {
        const Index run = first + Index{__ffs(static_cast<int>(rest)) - 1} * warps;
        if (alarm_of_groups(lane_group_sum<true>(alarms, runs.spectra(run))) == 0 && run == own)
          values[run] |= kAnswered;
      }
    }
    sync();
  }

  __device__ int take_place(int* counter) const { return atomicAdd(counter, 1); }

 private:
  Mail& mail_;
  int turn_ = 0;
};

// Each block works in one window of one beam.
__global__ void __launch_bounds__(kBlockThreads, 2) suspect_kernel(ImpulseSearch search, int windows) {
  __shared__ TeamScratch scratch;
  __shared__ BlockTeam::Mail mail;
  BlockTeam team(mail);
  const auto block = static_cast<int>(blockIdx.x);
  SuspectFinder<BlockTeam>(search, block / windows, block % windows, team, scratch).run();
}

// Each block masks one box. Its threads take the box's samples in turn, by channel and then by time.
__global__ void mask_kernel(ChunkSamples cleaned, const SampleBox* boxes) {
  const SampleBox box = boxes[blockIdx.x];
  for (Index i = threadIdx.x; i < Index{box.channels} * box.spectra; i += blockDim.x)
    cleaned.row(box.beam, box.first_channel + i / box.spectra)[box.first_spectrum + i % box.spectra] =
        kAbsent;
}

}  // namespace

void GpuPulseKernels::raise_alarms(const Alarms& alarms) {
  queue.clear(reinterpret_cast<std::uint64_t*>(alarms.raised), ceil_div(alarms.beams, 2));
  launch(target_, alarm_threads(alarms), alarm_kernel<false>, alarms);
}

void GpuPulseKernels::renew_alarms(const Alarms& alarms) {
  launch(target_, alarm_threads(alarms), alarm_kernel<true>, alarms);
}

void GpuPulseKernels::find_suspects(const ImpulseSearch& search) {
  // Large teams finish a window sooner, and small ones leave fewer threads idle. So the teams are as large as
  // lets all of them run at once, at two full blocks to a multiprocessor.
  const Index blocks = Index{search.cleaned.beams} * search.windows();
  int threads = kBlockThreads;
  while (threads > 2 * kWarpThreads && blocks * threads > Index{2} * kBlockThreads * target_.multiprocessors)
    threads /= 2;
  launch(target_, Blocks{blocks, threads}, suspect_kernel, search, search.windows());
}

void GpuPulseKernels::mask_impulses(const ChunkSamples& cleaned, const SampleBox* boxes, Index count) {
  launch(target_, Blocks{count}, mask_kernel, cleaned, boxes);
}

}  // namespace beamsift::gpu
