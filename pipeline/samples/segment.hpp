#pragma once

#include <cmath>

namespace beamsift {

constexpr int kMinSegment = 32;
constexpr int kMaxSegment = 512;
constexpr float kLeastUnit = 1e-37F;  // its inverse is still a float

// Neighbouring columns of a plane whose noise is measured together, in each spectrum.
struct Segment {
  int begin;
  int length;
  int piece;  // the fit that normalises it; -1 if it only supports other segments' fits
};

// Where to clip noise of the observation's distribution, and how to undo the bias of clipping it.
struct Clipping {
  float sigmas;
  float mean_shift;  // in clipped sigmas
  float sigma_scale;
  float variance_spread;  // the relative error of a variance from one sample; from n, this over sqrt(n)
};

struct SegmentNoise {
  float mean;
  float sigma;  // 0 if the samples are all equal
  int count;
};

// The clipped mean and deviation of one segment. `Samples` holds them divided by `unit`, so that
// squares neither overflow nor vanish, and gives `moments(low, high)` of those in an interval.
template <class Samples>
BEAMSIFT_KERNEL inline SegmentNoise measure_segment(const Samples& samples, float unit,
                                                    const Clipping& clipping) {
  constexpr float kRounding = 1e-6F;
  const auto varies = [](const SegmentNoise& noise) { return noise.sigma > kRounding * fabsf(noise.mean); };
  const SegmentNoise all = samples.moments(-INFINITY, INFINITY);
  if (!varies(all)) return {all.mean * unit, 0, all.count};

  // Strong signals inflate the deviation enough to hide inside a wide clip. So narrow passes shed
  // them first, and wide passes then take the noise's own tail back. The wide clip allows for the
  // error of a deviation taken from few samples.
  constexpr int kNarrowPasses = 3;
  constexpr int kWidePasses = 4;
  constexpr float kNarrowSigmas = 2;
  const float wide = clipping.sigmas * (1 + 8 / static_cast<float>(all.count));
  SegmentNoise noise = all;
  for (int pass = 0; pass < kNarrowPasses + kWidePasses; ++pass) {
    const float reach = (pass < kNarrowPasses ? kNarrowSigmas : wide) * noise.sigma;
    const SegmentNoise next = samples.moments(noise.mean - reach, noise.mean + reach);
    const bool settled = next.count == noise.count || next.count == all.count;
    if (varies(next)) noise = next;  // coarsely quantised samples can clip to one level
    if (settled && pass >= kNarrowPasses) break;
  }
  return {(noise.mean + clipping.mean_shift * noise.sigma) * unit, noise.sigma * clipping.sigma_scale * unit,
          noise.count};
}

}  // namespace beamsift
