#pragma once

// Cleaned samples, as the pulse search sums them and as it keeps them.

#include <cstdint>
#include <cstring>

#include "pipeline/core/range.hpp"

namespace beamsift {

// One deviation of white noise, on every level. Rounding to it adds nothing that matters.
constexpr int kHistorySigma = 128;
constexpr int kHistoryLimit = 32767;
constexpr std::int16_t kAbsent = -32768;

BEAMSIFT_KERNEL inline int clamp_to(int value, int limit) {
  return value > limit ? limit : (value < -limit ? -limit : value);
}

BEAMSIFT_KERNEL inline int zero_if_absent(std::int16_t sample) { return sample == kAbsent ? 0 : sample; }

BEAMSIFT_KERNEL inline std::int16_t to_history(float sigmas) {
  constexpr float kLimit = kHistoryLimit;
  const float scaled = sigmas * kHistorySigma;
  const float bounded = scaled > kLimit ? kLimit : (scaled < -kLimit ? -kLimit : scaled);
  return static_cast<std::int16_t>(static_cast<int>(rintf(std::isnan(sigmas) ? kAbsent : bounded)));
}

// A sample of the next level. 181/256 is the root of a half.
BEAMSIFT_KERNEL inline std::int16_t merge_pair(std::int16_t a, std::int16_t b) {
  const int merged = clamp_to(((zero_if_absent(a) + zero_if_absent(b)) * 181 + 128) >> 8, kHistoryLimit);
  return a == kAbsent && b == kAbsent ? kAbsent : static_cast<std::int16_t>(merged);
}

// A sample in 8 bits. Its size plus two deviations is rounded to a float with four binary places, so the
// steps are an eighth of a deviation in the noise, and at most a sixteenth of a bright sample. That adds
// 0.15% to the variance.
using Code = std::int8_t;
constexpr Code kAbsentCode = -128;
constexpr int kCodeBias = 2 * kHistorySigma;
constexpr int kCodeShift = 19;
constexpr int kZeroCodeBits = (127 + 8) << 4;

BEAMSIFT_KERNEL inline Code encode(std::int16_t sample) {
  const auto size = static_cast<float>((sample < 0 ? -sample : sample) + kCodeBias);
  int bits = 0;
  memcpy(&bits, &size, sizeof(bits));
  const int to_even = (1 << (kCodeShift - 1)) - 1 + (bits >> kCodeShift & 1);
  const int code = ((bits + to_even) >> kCodeShift) - kZeroCodeBits;
  return static_cast<Code>(sample == kAbsent ? kAbsentCode : (sample < 0 ? -code : code));
}

// Zero for an absent one.
BEAMSIFT_KERNEL inline int value_of(Code code) {
  const int bits = (((code < 0 ? -code : code) & 127) + kZeroCodeBits) << kCodeShift;
  float size = 0;
  memcpy(&size, &bits, sizeof(size));
  const int value = static_cast<int>(size) - kCodeBias;
  return code < 0 ? -value : value;
}

BEAMSIFT_KERNEL inline std::int16_t decode(Code code) {
  return code == kAbsentCode ? kAbsent : static_cast<std::int16_t>(value_of(code));
}

}  // namespace beamsift
