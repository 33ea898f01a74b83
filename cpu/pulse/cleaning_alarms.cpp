// The CPU's loops for pipeline/pulse/cleaning/alarms.hpp.
//
// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pulse/cleaning_alarms.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <atomic>

#include "cpu/pulse/cleaning_alarms.hpp"
#include "cpu/pulse/kernels.hpp"

// These are plain loops, which the compiler vectorises.
HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {

// A stretch is the spectra whose alarms are raised together, and its last runs reach kOverhang further. The
// compiler's vectors are whole if a loop takes a multiple of kLanes runs.
constexpr int kStretch = 128;
constexpr int kOverhang = kWidestAlarm / 2;
constexpr int kLanes = 16;

// Sums as [group][time], so that a SIMD lane holds one run of spectra.
struct GroupSeries {
  HWY_ALIGN_MAX float sums[kGroups][kStretch + kOverhang];
  HWY_ALIGN_MAX float counts[kGroups][kStretch + kOverhang];
};

// The values of kLanes alarms. Each is the sum of `series` at one place from `first` on, and if `pairs`, at
// the next too.
HWY_INLINE void measure_alarms(const GroupSeries& series, int first, bool pairs, std::uint8_t* values) {
  HWY_ALIGN_MAX float sums[kGroups][kLanes];
  HWY_ALIGN_MAX float counts[kGroups][kLanes];
  HWY_ALIGN_MAX float best[kLanes] = {};
  const float next = pairs ? 1 : 0;
  for (int group = 0; group < kGroups; ++group) {
#pragma GCC unroll 1
    for (int i = 0; i < kLanes; ++i) {
      sums[group][i] = series.sums[group][first + i] + next * series.sums[group][first + i + 1];
      counts[group][i] = series.counts[group][first + i] + next * series.counts[group][first + i + 1];
      best[i] = greater(signed_power(sums[group][i], counts[group][i]), best[i]);
    }
  }
  // Of the runs of groups of one length, every second one is needed for the next.
  for (int apart = kGroups; apart > 1; apart /= 2) {
    for (int run = 0; run + 1 < apart; ++run) {
      HWY_ALIGN_MAX float sum[kLanes];
      HWY_ALIGN_MAX float count[kLanes];
#pragma GCC unroll 1
      for (int i = 0; i < kLanes; ++i) {
        sum[i] = sums[run][i] + sums[run + 1][i];
        count[i] = counts[run][i] + counts[run + 1][i];
        best[i] = greater(signed_power(sum[i], count[i]), best[i]);
      }
      if (run % 2 != 0) continue;
      std::copy_n(sum, kLanes, sums[run / 2]);
      std::copy_n(count, kLanes, counts[run / 2]);
    }
  }
#pragma GCC unroll 1
  for (int i = 0; i < kLanes; ++i) values[i] = alarm_value(best[i]);
}

// Raises the alarms whose runs start in one stretch. The item counts the stretches of all beams.
HWY_FLATTEN void raise_stretch(const Alarms& all, Index item) {
  const Alarms alarms = all.of_beam(item * kStretch / all.chunk);
  const auto time = static_cast<int>(item * kStretch % all.chunk);
  std::fill_n(alarms.left + time, kStretch, 0);
  GroupSeries series;
  for (int i = 0; i < kStretch + kOverhang; ++i) {
    const bool inside = time + i < all.chunk;
    const GroupSum* groups = alarms.groups + Index{inside ? time + i : time} * kGroups;
    for (int group = 0; group < kGroups; ++group) {
      series.sums[group][i] = inside ? groups[group].sum : 0;
      series.counts[group][i] = inside ? groups[group].count : 0;
    }
  }
  std::uint32_t any = 0;
  for (int i = 0; i < kStretch; ++i) any |= alarms.spikes[time + i];
  for (int octave = 0; octave < kAlarmWidths; ++octave) {
    const AlarmRuns runs{all.chunk, octave};
    // The series then has the sums of `stride` spectra.
    for (int group = 0; runs.stride > 1 && group < kGroups; ++group) {
      for (float* row : {series.sums[group], series.counts[group]}) {
        for (Index i = 0; i < (kStretch + kOverhang) / runs.stride; ++i) row[i] = row[2 * i] + row[2 * i + 1];
      }
    }
    const int count = kStretch / runs.stride;
    std::uint8_t values[kStretch];
    for (int first = 0; first < count; first += kLanes)
      measure_alarms(series, first, octave > 0, values + first);
    std::copy_n(values, count, alarms.values + runs.first + time / runs.stride);
    for (int i = 0; i < count; ++i) any |= values[i];
  }
  if (any != 0) std::atomic_ref(*alarms.raised).store(1, std::memory_order_relaxed);
}

// A SIMD lane holds one group. All the runs of groups are listed first, so that one loop with no branch can
// compare them. There are under three times as many as groups.
HWY_FLATTEN std::uint8_t measure_alarm(const Alarms& alarms, IntRange spectra) {
  constexpr int kRuns = 3 * kGroups;
  HWY_ALIGN_MAX float sums[kRuns] = {};
  HWY_ALIGN_MAX float counts[kRuns] = {};
  for (int time = spectra.begin; time < spectra.end; ++time) {
#pragma GCC unroll 1
    for (int i = 0; i < kGroups; ++i) {
      const GroupSum open = alarms.open(time, i);
      sums[i] += open.sum;
      counts[i] += open.count;
    }
  }
  for (float* runs : {sums, counts}) {
    for (int i = 0; i + 1 < kGroups; ++i) runs[kGroups + i] = runs[i] + runs[i + 1];
    for (int first = kGroups, apart = kGroups / 2; apart > 1; first += 2 * apart, apart /= 2) {
      for (int i = 0; i + 1 < apart; ++i)
        runs[first + 2 * apart + i] = runs[first + 2 * i] + runs[first + 2 * i + 2];
    }
  }
  std::uint8_t best = 0;
  for (int i = 0; i < kRuns; ++i) best = std::max(best, alarm_value(signed_power(sums[i], counts[i])));
  return best;
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {

HWY_EXPORT(raise_stretch);
HWY_EXPORT(measure_alarm);

std::uint8_t open_alarm_value(const Alarms& alarms, IntRange spectra) {
  return HWY_DYNAMIC_DISPATCH(measure_alarm)(alarms, spectra);
}

void CpuPulseKernels::raise_alarms(const Alarms& alarms) {
  std::fill_n(alarms.raised, alarms.beams, 0);
  pool_.for_each(Index{alarms.beams} * alarms.chunk / HWY_NAMESPACE::kStretch, 4, [&](Index item) {
    HWY_DYNAMIC_DISPATCH(raise_stretch)(alarms, item);
  });
}

void CpuPulseKernels::renew_alarms(const Alarms& alarms) {
  pool_.for_each(alarms.beams, 1, [&](Index beam) {
    const Alarms own = alarms.of_beam(beam);
    if (*own.raised == 0) return;
    std::fill_n(own.left, own.chunk, 0);
    for (int octave = 0; octave < kAlarmWidths; ++octave) {
      const AlarmRuns runs{own.chunk, octave};
      std::uint8_t* values = own.values + runs.first;
      for (int run = 0, count = own.chunk / runs.stride; run < count; ++run) {
        if (values[run] != 0) values[run] = open_alarm_value(own, runs.spectra(run));
      }
    }
  });
}

}  // namespace beamsift::cpu
#endif
