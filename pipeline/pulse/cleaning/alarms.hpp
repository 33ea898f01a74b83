#pragma once

// The step of cleaning that says where a cleaned chunk may hold impulses, so that the host need look only
// there. A box is a run of spectra in a run of channels, with no dispersion delay. An alarm stands for one
// run of spectra, and holds how bright its brightest box is.
//
// The runs are 1, 2, 4 ... spectra wide, and those of one width overlap by half. They are numbered by width,
// and then by time.

#include <cstring>

#include "pipeline/pulse/cleaning/cleaning.hpp"

namespace beamsift {

// A box raises an alarm at this S/N. A chunk of 2,048 spectra has half a million boxes, so noise raises one
// in about 2,000 chunks.
constexpr float kAlarmSnr = 6;
constexpr int kWidestAlarm = 64;  // in spectra

// The runs that start in a chunk number 1 + 1 + 1/2 + ... times its spectra, which is under 3 times.
BEAMSIFT_KERNEL inline int alarms_in(int chunk) { return 3 * chunk - 2 * chunk / kWidestAlarm; }

// The spectra that one of a chunk's alarms stands for.
BEAMSIFT_KERNEL inline Range alarm_spectra(int chunk, int alarm) {
  int width = 1;
  int stride = 1;
  for (int runs = chunk; alarm >= runs; runs = chunk / stride) {
    alarm -= runs;
    stride = width;
    width *= 2;
  }
  const int first = alarm * stride;
  return Range{first, first + width}.within({0, chunk});
}

// The highest S/N squared among runs of 1, 2, 4 ... groups that overlap by half, in some spectra of a beam's
// [spectrum][group]. A negative sum counts as 0.
inline float brightest_box(const GroupSum* groups, Range spectra) {
  // All the runs are listed first, so that one loop with no branch can compare them. There are under three
  // times as many as groups.
  constexpr int kRuns = 3 * kGroups;
  float sums[kRuns] = {};
  float counts[kRuns] = {};
  for (Index time = spectra.begin; time < spectra.end; ++time) {
    for (int i = 0; i < kGroups; ++i) {
      sums[i] += groups[time * kGroups + i].sum;
      counts[i] += groups[time * kGroups + i].count;
    }
  }
  for (float* runs : {sums, counts}) {
    for (int i = 0; i + 1 < kGroups; ++i) runs[kGroups + i] = runs[i] + runs[i + 1];
    // Of the runs of one length, every second one is needed for the next.
    for (int first = kGroups, apart = kGroups / 2; apart > 1; first += 2 * apart, apart /= 2) {
      for (int i = 0; i + 1 < apart; ++i)
        runs[first + 2 * apart + i] = runs[first + 2 * i] + runs[first + 2 * i + 2];
    }
  }
  // Positive floats have the order of their bits, and the compiler vectorises a maximum of integers.
  int best = 0;
  for (int i = 0; i < kRuns; ++i) {
    const float power = sums[i] * fabsf(sums[i]) / greater(counts[i], 1);
    int bits = 0;
    memcpy(&bits, &power, sizeof(bits));
    best = bits > best ? bits : best;
  }
  float power = 0;
  memcpy(&power, &best, sizeof(power));
  return power;
}

// An alarm's value, from brightest_box(): 0 if that is under kAlarmSnr, and otherwise its exponent and two
// bits of its mantissa, so that a brighter box has a higher value.
BEAMSIFT_KERNEL inline std::uint8_t alarm_value(float best) {
  std::uint32_t bits = 0;
  memcpy(&bits, &best, sizeof(bits));
  return best < kAlarmSnr * kAlarmSnr ? 0 : static_cast<std::uint8_t>((bits >> 21) - (127 << 2));
}

}  // namespace beamsift
