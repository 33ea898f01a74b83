// The GPU's kernels for pipeline/pulse/cleaning/alarms.hpp.

#include "gpu/pulse/alarm_sums.cuh"
#include "gpu/pulse/kernels.hpp"

namespace beamsift::gpu {
namespace {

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
    int k = which;
    for (int wider = 3; wider < kAlarmWidths; ++wider)
      k += which == 2 && lane_index() >= first_lane_of(wider) ? 1 : 0;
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

}  // namespace

void GpuPulseKernels::raise_alarms(const Alarms& alarms) {
  launch(target_, stretch_threads(alarms), screen_alarms_kernel, alarms);
  measure_alarms(target_, alarms, false);
}

void GpuPulseKernels::renew_alarms(const Alarms& alarms) { measure_alarms(target_, alarms, true); }

}  // namespace beamsift::gpu
