#pragma once

// The two integer forms of the pulse search's cleaned samples, which have zero mean and unit noise. The
// search sums 16-bit samples. It keeps its history, the recent samples on which pulses are fitted, as 8-bit
// codes. Each form reserves its lowest value for a sample that is absent.

#include <cmath>
#include <cstdint>
#include <cstring>

namespace beamsift {

// One standard deviation of white noise in a 16-bit sample, on every downsampling level. Samples saturate at
// 256 deviations, and rounding adds 1 / (12 * 128^2) = 5e-6 to the variance.
constexpr int kHistorySigma = 128;
constexpr int kHistoryLimit = 32767;
constexpr std::int16_t kAbsent = -32768;

BEAMSIFT_KERNEL inline int clamp_to(int value, int limit) {
  return value > limit ? limit : (value < -limit ? -limit : value);
}

// fminf() and fmaxf() for a `b` that is not NaN. Those two are calls on the host, and stop a loop from
// vectorising.
BEAMSIFT_KERNEL inline float lesser(float a, float b) { return a < b ? a : b; }
BEAMSIFT_KERNEL inline float greater(float a, float b) { return a > b ? a : b; }

BEAMSIFT_KERNEL inline int zero_if_absent(std::int16_t sample) { return sample == kAbsent ? 0 : sample; }

// Converts from standard deviations to a 16-bit sample, which saturates. NaN becomes kAbsent.
BEAMSIFT_KERNEL inline std::int16_t to_history(float sigmas) {
  constexpr float kLimit = kHistoryLimit;
  const float scaled = sigmas * kHistorySigma;
  const float bounded = scaled > kLimit ? kLimit : (scaled < -kLimit ? -kLimit : scaled);
  return static_cast<std::int16_t>(static_cast<int>(rintf(std::isnan(sigmas) ? kAbsent : bounded)));
}

// Adds two consecutive samples into one of the next downsampling level. The sum is multiplied by 181/256,
// which is 1/sqrt(2), so that the noise stays the same. The result is absent only if both samples are.
BEAMSIFT_KERNEL inline std::int16_t merge_pair(std::int16_t a, std::int16_t b) {
  const int merged = clamp_to(((zero_if_absent(a) + zero_if_absent(b)) * 181 + 128) >> 8, kHistoryLimit);
  return a == kAbsent && b == kAbsent ? kAbsent : static_cast<std::int16_t>(merged);
}

// A sample in 8 bits, in steps that grow with the sample. The sample's magnitude plus a bias of two
// deviations is rounded to a float with four bits of mantissa. The code counts such floats up from the bias,
// and has the sample's sign. So the step is an eighth of a deviation within two deviations of zero, and about
// a sixteenth of a bright sample at most. Noise gains 0.15% of variance, of which (1/8)^2 / 12 = 0.13% is due
// to the smallest step.
using Code = std::int8_t;
constexpr Code kAbsentCode = -128;
constexpr int kCodeBias = 2 * kHistorySigma;
constexpr int kCodeShift = 19;                 // drops all but 4 of a float's 23 bits of mantissa
constexpr int kZeroCodeBits = (127 + 8) << 4;  // the bits that this leaves of kCodeBias, which is 2^8

// Rounds to the nearest code, and a tie to the even one.
BEAMSIFT_KERNEL inline Code encode(std::int16_t sample) {
  const auto size = static_cast<float>((sample < 0 ? -sample : sample) + kCodeBias);
  int bits = 0;
  memcpy(&bits, &size, sizeof(bits));
  const int to_even = (1 << (kCodeShift - 1)) - 1 + (bits >> kCodeShift & 1);
  const int code = ((bits + to_even) >> kCodeShift) - kZeroCodeBits;
  return static_cast<Code>(sample == kAbsent ? kAbsentCode : (sample < 0 ? -code : code));
}

// The 16-bit sample that a code stands for, or 0 if it is absent, ready to be summed.
BEAMSIFT_KERNEL inline int value_of(Code code) {
  const int bits = (((code < 0 ? -code : code) & 127) + kZeroCodeBits) << kCodeShift;
  float size = 0;
  memcpy(&size, &bits, sizeof(size));
  const int value = static_cast<int>(size) - kCodeBias;
  return code < 0 ? -value : value;
}

// Like value_of(), but an absent sample stays absent.
BEAMSIFT_KERNEL inline std::int16_t decode(Code code) {
  return code == kAbsentCode ? kAbsent : static_cast<std::int16_t>(value_of(code));
}

}  // namespace beamsift
