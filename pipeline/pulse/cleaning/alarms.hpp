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
  float sums[kGroups] = {};
  float counts[kGroups] = {};
  for (Index time = spectra.begin; time < spectra.end; ++time) {
    for (int i = 0; i < kGroups; ++i) {
      sums[i] += groups[time * kGroups + i].sum;
      counts[i] += groups[time * kGroups + i].count;
    }
  }
  float best = 0;
  const auto consider = [&best](float sum, float count) {
    if (sum * fabsf(sum) > best * count) best = sum * sum / count;
  };
  for (int i = 0; i < kGroups; ++i) consider(sums[i], counts[i]);
  for (int runs = kGroups; runs > 1; runs /= 2) {
    for (int i = 0; i + 1 < runs; ++i) consider(sums[i] + sums[i + 1], counts[i] + counts[i + 1]);
    for (Index i = 0; i < runs / 2; ++i) {
      sums[i] = sums[2 * i] + sums[2 * i + 1];
      counts[i] = counts[2 * i] + counts[2 * i + 1];
    }
  }
  return best;
}

// An alarm's value, from brightest_box(): 0 if that is under kAlarmSnr, and otherwise its exponent and two
// bits of its mantissa, so that a brighter box has a higher value.
BEAMSIFT_KERNEL inline std::uint8_t alarm_value(float best) {
  std::uint32_t bits = 0;
  memcpy(&bits, &best, sizeof(bits));
  return best < kAlarmSnr * kAlarmSnr ? 0 : static_cast<std::uint8_t>((bits >> 21) - (127 << 2));
}

}  // namespace beamsift
