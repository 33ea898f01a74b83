#pragma once

// How a warp measures one alarm (pipeline/pulse/cleaning/alarms.hpp).

#include "gpu/device/launch.cuh"
#include "pipeline/pulse/cleaning/alarms.hpp"

namespace beamsift::gpu {

static_assert(kGroups == kWarpThreads);

// Lane g of a warp holds a sum over the run of groups that starts at group g. The runs start as single
// groups, and double in length at each of the steps from 1 on. Only some lanes' runs are an alarm's boxes.
constexpr int kRunLengths = 6;

__device__ inline float with_next_run(float sum, int step) {
  return sum + __shfl_sync(kWholeWarp, sum, (lane_index() + (1 << step) / 2) % kGroups);
}
__device__ inline bool starts_run(int step) {
  return step == 0 || (lane_index() % (1 << (step - 1)) == 0 && lane_index() + (1 << step) <= kGroups);
}

// A box under this S/N squared surely raises no alarm. The margin is for rounding.
constexpr float kNearlyAlarm = 0.999F * kAlarmSnr * kAlarmSnr;

// The value of an alarm, which a whole warp measures. Each lane comes with the sum of its group.
__device__ inline std::uint8_t alarm_of_groups(GroupSum run) {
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

}  // namespace beamsift::gpu
