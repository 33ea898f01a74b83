#pragma once

// The step of cleaning that says where a cleaned chunk may hold impulses, so that they need be sought only
// there. A box is a run of spectra in a run of channels, with no dispersion delay. An alarm stands for one
// run of spectra, and holds how bright its brightest box is.
//
// The runs are 1, 2, 4 ... spectra wide, and those of one width overlap by half. They are numbered by width,
// and then by time. An alarm's boxes are the runs of 1, 2, 4 ... groups, which overlap by half too.

#include <cstring>

#include "pipeline/pulse/cleaning/cleaning.hpp"

namespace beamsift {

// A box raises an alarm at this S/N. A chunk of 2,048 spectra has half a million boxes, so noise raises one
// in about 2,000 chunks.
constexpr float kAlarmSnr = 6;
constexpr int kAlarmWidths = 7;
constexpr int kWidestAlarm = 1 << (kAlarmWidths - 1);  // in spectra

// The runs that start in a chunk number 1 + 1 + 1/2 + ... times its spectra, which is under 3 times.
BEAMSIFT_KERNEL inline int alarms_in(int chunk) { return 3 * chunk - 2 * chunk / kWidestAlarm; }

// The runs of one width in a chunk, counted from 0. The end of the chunk cuts the last one short.
struct AlarmRuns {
  int chunk;
  int octave;  // the width is 2 to this power
  int width = 1 << octave;
  int stride_bits = octave > 0 ? octave - 1 : 0;
  int stride = 1 << stride_bits;
  int first =
      octave == 0 ? 0 : 3 * chunk - (2 * chunk >> stride_bits);  // the number of the first run's alarm

  // The last run that starts at or before that time.
  BEAMSIFT_KERNEL int run_at(int time) const { return time >> stride_bits; }
  BEAMSIFT_KERNEL IntRange spectra(int run) const {
    return IntRange{0, width}.shifted(run * stride).within({0, chunk});
  }
  // The runs that lie within those spectra, whose ends must be multiples of the stride.
  BEAMSIFT_KERNEL IntRange inside(IntRange times) const {
    return {run_at(times.begin), run_at(times.end) - (width > 1 && times.end < chunk ? 1 : 0)};
  }
  // The runs that have any of those spectra. The range may start at -1.
  BEAMSIFT_KERNEL IntRange touching(IntRange times) const {
    return {run_at(times.begin) - (width > 1 ? 1 : 0), run_at(times.end - 1) + 1};
  }
};

// An alarm's value, from the highest S/N squared of its boxes: 0 if that is under kAlarmSnr, and otherwise
// its exponent and two bits of its mantissa, so that a brighter box has a higher value.
constexpr std::uint8_t kBrightestAlarm = 127;
BEAMSIFT_KERNEL inline std::uint8_t alarm_value(float best) {
  std::int32_t bits = 0;
  memcpy(&bits, &best, sizeof(bits));
  const int value = (bits >> 21) - (127 << 2);
  return best < kAlarmSnr * kAlarmSnr
             ? 0
             : static_cast<std::uint8_t>(value < kBrightestAlarm ? value : kBrightestAlarm);
}

// The bit that is added to an alarm once every bright box in it has been examined.
constexpr std::uint8_t kAnswered = 128;
BEAMSIFT_KERNEL inline bool is_pending(std::uint8_t alarm) { return alarm > 0 && alarm < kAnswered; }

// The S/N squared of a box, with the sign of its sum.
BEAMSIFT_KERNEL inline float signed_power(float sum, float count) {
  return sum * fabsf(sum) / greater(count, 1);
}

// The alarms of a group of beams, and the sums that raise them.
struct Alarms {
  GroupSum* groups;       // [beam][spectrum][group]
  std::uint32_t* spikes;  // as in Cleaning
  std::uint32_t* left;    // [beam][spectrum]: a bit for each group in a box that was examined, and left alone
  std::uint8_t* values;   // [beam][alarm]
  int* raised;            // [beam]: 1 if it has an alarm or a spike that needs a look, and otherwise 0
  int beams;
  int chunk;

  BEAMSIFT_KERNEL Alarms of_beam(Index beam) const {
    return {groups + beam * chunk * kGroups,
            spikes + beam * chunk,
            left + beam * chunk,
            values + beam * alarms_in(chunk),
            raised + beam,
            1,
            chunk};
  }
  // A sum of the first beam, or nothing if it has been left alone.
  BEAMSIFT_KERNEL GroupSum open(int time, int group) const {
    const GroupSum cell = groups[time * kGroups + group];
    const bool closed = (left[time] >> group & 1) != 0;
    return {closed ? 0 : cell.sum, closed ? 0 : cell.count};
  }
};

}  // namespace beamsift
