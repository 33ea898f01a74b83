// The GPU's kernels that raise alarms, and that find and remove impulses: pipeline/pulse/cleaning/alarms.hpp
// and suspects.hpp.

#include "gpu/pulse/block_team.cuh"
#include "gpu/pulse/kernels.hpp"
#include "pipeline/pulse/cleaning/finder.hpp"

namespace beamsift::gpu {
namespace {

static_assert(kGroups == kWarpThreads);

// Lane g of a warp holds a sum over the run of groups that starts at group g. The runs start as single
// groups, and double in length at each of the steps from 1 on. Only some lanes' runs are an alarm's boxes.
constexpr int kRunLengths = 6;

__device__ float with_next_run(float sum, int step) {
  return sum + __shfl_sync(kWholeWarp, sum, (lane_index() + (1 << step) / 2) % kGroups);
}
__device__ bool starts_run(int step) {
  return step == 0 || (lane_index() % (1 << (step - 1)) == 0 && lane_index() + (1 << step) <= kGroups);
}

// A box under this S/N squared surely raises no alarm. The margin is for rounding.
constexpr float kNearlyAlarm = 0.999F * kAlarmSnr * kAlarmSnr;

// The value of an alarm, which a whole warp measures. Each lane comes with the sum of its group.
__device__ std::uint8_t alarm_of_groups(GroupSum run) {
  GroupSum runs[kRunLengths];
  bool near = false;
#pragma unroll
  for (int step = 0; step < kRunLengths; ++step) {
    if (step > 0) run = {with_next_run(run.sum, step), with_next_run(run.count, step)};
    runs[step] = {starts_run(step) ? run.sum : 0, run.count};
    near = near || runs[step].sum * fabsf(run.sum) > kNearlyAlarm * run.count;
  }
  // This spares most alarms their divisions.
  if (__ballot_sync(kWholeWarp, near) == 0) return 0;
  float best = 0;
#pragma unroll
  for (const GroupSum& own : runs) best = fmaxf(best, signed_power(own.sum, own.count));
  return alarm_value(warp_max(best));
}

// The sum of the lane's group in some spectra. If `Open`, it is without the boxes that were left alone.
template <bool Open>
__device__ GroupSum lane_group_sum(const Alarms& alarms, IntRange spectra) {
  GroupSum total{0, 0};
#pragma unroll(Open ? 2 : 8)
  for (int time = spectra.begin; time < spectra.end; ++time) {
    const GroupSum next =
        Open ? alarms.open(time, lane_index()) : alarms.groups[Index{time} * kGroups + lane_index()];
    total = total + next;
  }
  return total;
}

// A warp works on the alarms that start in a stretch of this many spectra. Each lane keeps three of them:
//
//     lane       0 ... 15    16 ... 23    24 ... 27    28  29    30
//     first      width 1, in all 32 lanes
//     second     width 2, in all 32 lanes
//     third      width 4     8            16           32        64
constexpr int kAlarmStretch = kWidestAlarm / 2;
constexpr int kLaneAlarms = 3;
static_assert(kAlarmStretch == kWarpThreads);

// The runs of width 2^k that start in a stretch, and the lane that keeps the first.
__device__ constexpr int runs_of(int k) { return k > 1 ? kAlarmStretch >> (k - 1) : kAlarmStretch; }
__device__ constexpr int first_lane_of(int k) { return k > 1 ? kWarpThreads - 2 * runs_of(k) : 0; }

// One of a lane's alarms, in the stretch from `time`.
struct LaneAlarm {
  __device__ LaneAlarm(const Alarms& alarms, int time, int which) {
    const int k = which < 2 ? which : min(2 + __clz(~(lane_index() << 27)), kAlarmWidths - 1);
    const AlarmRuns runs{alarms.chunk, k};
    const int run = runs.run_at(time) + lane_index() - first_lane_of(k);
    value = which < 2 || lane_index() + 1 < kWarpThreads ? alarms.values + runs.first + run : nullptr;
    spectra = runs.spectra(run);
  }

  std::uint8_t* value;  // null if the lane has no such alarm
  IntRange spectra;
};

// Sets a lane's bit in `doubtful` for each of its alarms that may be raised. Lane g holds group g of the
// spectra that the stretch's runs cover. A box has at least the fewest samples of its groups in each of its
// spectra, so only its sum is needed to rule it out.
__device__ void screen_stretch(const Alarms& alarms, int time, unsigned (&doubtful)[kLaneAlarms]) {
  const bool last = time + kAlarmStretch == alarms.chunk;
  float sums[2 * kAlarmStretch];
  float fewest = INFINITY;
#pragma unroll
  for (int i = 0; i < 2 * kAlarmStretch; ++i) {
    const bool inside = i < kAlarmStretch || !last;
    const GroupSum own = alarms.groups[Index{inside ? time + i : time} * kGroups + lane_index()];
    sums[i] = inside ? own.sum : 0;
    fewest = fminf(fewest, own.count);
  }
  // For each length of the lane's run of groups, the sum that one spectrum needs for an alarm.
  float limits[kRunLengths];
#pragma unroll
  for (int step = 0; step < kRunLengths; ++step) {
    fewest = step > 0 ? with_next_run(fewest, step) : fewest;
    limits[step] = starts_run(step) ? sqrtf(kNearlyAlarm * fewest) : INFINITY;
  }
#pragma unroll
  for (int k = 0; k < kAlarmWidths; ++k) {
    // `sums` then has those of the stride, which is half the width.
#pragma unroll
    for (int i = 0; i < 2 * kAlarmStretch; i += 2) {
      if (k > 1 && i < 4 * runs_of(k)) sums[i / 2] = sums[i] + sums[i + 1];
    }
#pragma unroll
    for (int i = 0; i < kAlarmStretch; ++i) {
      if (i >= runs_of(k)) continue;
      float sum = k > 0 ? sums[i] + sums[i + 1] : sums[i];
      // The end of the chunk cuts the last run short.
      bool near = last && k > 0 && i + 1 == runs_of(k);
#pragma unroll
      for (int step = 0; step < kRunLengths; ++step) {
        sum = step > 0 ? with_next_run(sum, step) : sum;
        near |= sum > limits[step] * sqrtf(static_cast<float>(1 << k));
      }
      doubtful[min(k, kLaneAlarms - 1)] |= near ? 1U << (first_lane_of(k) + i) : 0;
    }
  }
  for (unsigned& bits : doubtful) {
    for (int mask = 1; mask < kWarpThreads; mask *= 2) bits |= of_partner_lane(bits, mask);
  }
}

// Each warp takes one stretch, and writes 1 to the alarms that must be measured, and 0 to the others.
__global__ void screen_alarms_kernel(Alarms all) {
  const auto stretch = static_cast<int>(warp_index());
  const int beam = stretch / (all.chunk / kAlarmStretch);
  if (beam >= all.beams) return;
  const Alarms alarms = all.of_beam(beam);
  const int time = stretch % (all.chunk / kAlarmStretch) * kAlarmStretch;
  unsigned doubtful[kLaneAlarms] = {};
  screen_stretch(alarms, time, doubtful);
  if (time == 0 && lane_index() == 0) *alarms.raised = 0;
#pragma unroll
  for (int which = 0; which < kLaneAlarms; ++which) {
    if (std::uint8_t* value = LaneAlarm(alarms, time, which).value)
      *value = doubtful[which] >> lane_index() & 1;
  }
}

// Measures the alarms that are not 0. Those of one stretch are dealt to `parts` warps in turn. The warps are
// numbered [beam][stretch][part].
__global__ void alarm_kernel(Alarms all, bool renews, int parts) {
  const int stretch = static_cast<int>(warp_index()) / parts;
  const int part = static_cast<int>(warp_index()) % parts;
  const int beam = stretch / (all.chunk / kAlarmStretch);
  if (beam >= all.beams || (renews && all.raised[beam] == 0)) return;
  const Alarms alarms = all.of_beam(beam);
  const int time = stretch % (all.chunk / kAlarmStretch) * kAlarmStretch;
  bool raised = part == 0 && alarms.spikes[time + lane_index()] != 0;
  if (part == 0) alarms.left[time + lane_index()] = 0;
#pragma unroll 1
  for (int which = 0; which < kLaneAlarms; ++which) {
    const LaneAlarm own(alarms, time, which);
    const bool wanted = own.value != nullptr && lane_index() % parts == part && *own.value != 0;
    for (unsigned rest = __ballot_sync(kWholeWarp, wanted); rest != 0; rest &= rest - 1) {
      const int lane = __ffs(static_cast<int>(rest)) - 1;
      const std::uint8_t value = alarm_of_groups(lane_group_sum<false>(alarms, of_lane(own.spectra, lane)));
      if (lane_index() == lane) *own.value = value;
      raised |= value != 0;
    }
  }
  if (!renews && raised) *alarms.raised = 1;
}

Index stretch_threads(const Alarms& alarms) { return Index{alarms.beams} * alarms.chunk; }

void measure_alarms(const LaunchTarget& where, const Alarms& alarms, bool renews) {
  // A radar raises dozens of alarms in a stretch, so enough warps to fill the card several times share them.
  const Index threads = stretch_threads(alarms);
  const Index parts =
      std::clamp<Index>(Index{16} * kBlockThreads * where.multiprocessors / threads, 1, kWarpThreads);
  launch(where, threads * parts, alarm_kernel, alarms, renews, static_cast<int>(parts));
}

// The team that finder.hpp asks for. Its loops are short, and its code barely fits the cache of instructions.
struct FinderTeam : BlockTeam<1> {
  using BlockTeam::BlockTeam;

  // The alarms are dealt to the warps in turn. A warp looks at 32 of its own at a time, and then measures
  // those that are pending.
  __device__ void recheck(const Alarms& alarms, AlarmRuns runs, IntRange which) const {
    const auto warps = static_cast<int>(blockDim.x) / kWarpThreads;
    std::uint8_t* values = alarms.values + runs.first;
    for (int first = which.begin + uniform_warp(); first < which.end; first += warps * kWarpThreads) {
      const int own = first + lane_index() * warps;
      for (unsigned rest = __ballot_sync(kWholeWarp, own < which.end && is_pending(values[own])); rest != 0;
           rest &= rest - 1) {
        const int run = first + (__ffs(static_cast<int>(rest)) - 1) * warps;
        if (alarm_of_groups(lane_group_sum<true>(alarms, runs.spectra(run))) == 0 && run == own)
          values[run] |= kAnswered;
      }
    }
    sync();
  }
};

// Each block works in one window of one beam.
__global__ void __launch_bounds__(kBlockThreads, 2) suspect_kernel(ImpulseSearch search, int windows) {
  __shared__ TeamScratch scratch;
  __shared__ FinderTeam::Mail mail;
  FinderTeam team(mail);
  const auto block = static_cast<int>(blockIdx.x);
  SuspectFinder<FinderTeam>(search, block / windows, block % windows, team, scratch).run();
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
  launch(target_, stretch_threads(alarms), screen_alarms_kernel, alarms);
  measure_alarms(target_, alarms, false);
}

void GpuPulseKernels::renew_alarms(const Alarms& alarms) { measure_alarms(target_, alarms, true); }

void GpuPulseKernels::find_suspects(const ImpulseSearch& search) {
  // Large teams finish a window sooner, and small ones leave fewer threads idle. So the teams are as large as
  // lets all of them run at once, at two full blocks to a multiprocessor.
  const Index blocks = Index{search.cleaned.beams} * search.windows();
  int threads = kBlockThreads;
  while (threads > kWarpThreads && blocks * threads > Index{2} * kBlockThreads * target_.multiprocessors)
    threads /= 2;
  launch(target_, Blocks{blocks, threads}, suspect_kernel, search, search.windows());
}

void GpuPulseKernels::mask_impulses(const ChunkSamples& cleaned, const SampleBox* boxes, Index count) {
  // Most boxes are spikes, of a few thousandths of the band.
  const int threads = std::clamp(cleaned.channels / 1024 * kWarpThreads, 2 * kWarpThreads, kBlockThreads);
  launch(target_, Blocks{count, threads}, mask_kernel, cleaned, boxes);
}

}  // namespace beamsift::gpu
