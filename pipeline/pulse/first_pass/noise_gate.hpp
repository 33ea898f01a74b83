#pragma once

// How the first pass of the pulse search follows the noise of its searched sums, and marks their peaks.

#include <cstring>

#include "pipeline/core/range.hpp"
#include "pipeline/samples/encoding.hpp"

namespace beamsift {

// The first pass reports only the best peak of each cell, which is this many neighbouring DMs by this many
// samples.
constexpr int kCellSize = 16;

// The running mean and variance of a team's partial sums, in counts.
struct SumNoise {
  float mean;
  float variance;
};

// Keeps pulses out of the noise estimate of one section. Samples from `low` to `high` count as they are.
struct NoiseClip {
  std::int16_t centre;
  std::int16_t low;
  std::int16_t high;
  std::int16_t ordinary;

  // A sample's clipped distance from `centre`. Noise is as often low as high, but a pulse is only high. So a
  // low outlier is clamped, and a high one counts as an `ordinary` sample. A CPU asks for 16-bit
  // arithmetic, so that a vector takes twice as many samples.
  template <class Integer>
  BEAMSIFT_KERNEL Integer distance(Integer value) const {
    const Integer kept = value > high ? Integer{ordinary} : (value < low ? Integer{low} : value);
    return static_cast<Integer>(kept - centre);
  }
};

// Turns the samples of one section into S/N.
struct alignas(8) PeakScale {
  float mean;
  float sigma;

  BEAMSIFT_KERNEL int threshold(float snr) const {
    return static_cast<int>(lesser(mean + snr * sigma, 32767));
  }

  // Packs a peak's S/N, its partial sum and its time within the cell, so that the larger key has the higher
  // S/N.
  BEAMSIFT_KERNEL std::uint64_t key(int value, Index partial, int time) const {
    const float snr = greater((static_cast<float>(value) - mean) / sigma, 1);
    std::uint32_t bits = 0;
    memcpy(&bits, &snr, sizeof(bits));
    return std::uint64_t{bits} << 32 | static_cast<std::uint64_t>(partial * kCellSize + time % kCellSize);
  }
};

// Gives one section of a team of searched sums its clip and its scale, from the noise of the sections
// before it. The section's totals are integers, so the order in which a back end adds them does not matter.
class NoiseGate {
 public:
  BEAMSIFT_KERNEL NoiseGate(SumNoise noise, float white_variance)
      : noise_{noise.mean, greater(noise.variance, white_variance)}, sigma_(sqrtf(noise_.variance)) {
    // At the largest reach, the squares of a section fit 31 bits: 256 * 2800^2 < 2^31.
    const float reach = lesser(4 * sigma_ + 1, 2800);
    const std::int16_t centre = bounded(rintf(noise.mean));
    const auto beside = [centre](float distance) { return bounded(static_cast<float>(centre) + distance); };
    clip_ = {centre, beside(-reach), beside(reach), beside(reach / 4)};
  }

  BEAMSIFT_KERNEL NoiseClip clip() const { return clip_; }

  // As many of the samples before a section as matter to learn().
  BEAMSIFT_KERNEL static int remembered(Index seen) {
    return static_cast<int>(seen < kVarianceMemory ? seen : kVarianceMemory);
  }

  // Takes the totals of the section's clipped distances and of their squares, and returns the noise for the
  // next section. The section has `section` samples, and `seen` came before it. This also moves the gate's
  // own mean, so call it before scale().
  BEAMSIFT_KERNEL SumNoise learn(int sum, int squares, int section, int seen) {
    constexpr float kMeanMemory = 128;
    const auto count = static_cast<float>(section);
    const float offset = static_cast<float>(sum) / count;
    noise_.mean += lesser(1, count / kMeanMemory) * (static_cast<float>(clip_.centre) + offset - noise_.mean);
    const float moved = noise_.mean - static_cast<float>(clip_.centre);
    const float variance = static_cast<float>(squares) / count - moved * (2 * offset - moved);
    const float memory = lesser(kVarianceMemory, static_cast<float>(seen) + count + kMeanMemory / 4);
    return {noise_.mean, noise_.variance + count / memory * (variance - noise_.variance)};
  }

  BEAMSIFT_KERNEL PeakScale scale() const { return {noise_.mean, sigma_}; }

 private:
  static constexpr int kVarianceMemory = 1024;

  BEAMSIFT_KERNEL static std::int16_t bounded(float value) {
    return static_cast<std::int16_t>(clamp_to(static_cast<int>(value), 32767));
  }

  SumNoise noise_;
  float sigma_;
  NoiseClip clip_;
};

}  // namespace beamsift
