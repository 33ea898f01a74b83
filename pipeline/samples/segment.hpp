#pragma once

// The robust measurement of the noise in a short stretch of one spectrum, as both back ends run it. The drift
// search fits its bandpass to these measurements; see docs/drift-search.md.

#include <cmath>

namespace beamsift {

// The bounds on a segment's length, in channels. Short segments follow a steep bandpass, and long ones
// measure the noise better. The bounds are a judgement, not a measurement. Kernels size their arrays by
// kMaxSegment.
constexpr int kMinSegment = 32;
constexpr int kMaxSegment = 512;
// The smallest `unit` for measure_segment(). Its inverse is still a finite float.
constexpr float kLeastUnit = 1e-37F;

// Neighbouring columns of a plane whose noise is measured together, in each spectrum.
struct Segment {
  int begin;  // the first column
  int length;
  int piece;       // the bandpass fit that normalises it; -1 if it only supports other segments' fits
  int gains = -1;  // where the factors that flatten its samples start, among a calibration's; -1 if none
};

// Where to clip noise of the observation's distribution, and how to undo the bias that clipping causes.
// plan_clipping() works it out.
struct Clipping {
  float sigmas;           // samples further from the mean than this many standard deviations are left out
  float mean_shift;       // to add to the clipped mean, in clipped standard deviations
  float sigma_scale;      // to multiply the clipped standard deviation by
  float variance_spread;  // a variance measured from n samples has a relative error of this over sqrt(n)
};

struct SegmentNoise {
  float mean;
  float sigma;  // 0 if the samples are all equal
  int count;    // of the samples that were used
};

// Returns the clipped mean and standard deviation of one segment, corrected for the clipping, in the units of
// the plane. `samples` holds the segment's values divided by `unit`, so that their squares neither overflow
// nor vanish. Its moments(low, high) returns the SegmentNoise of the values in that interval.
template <class Samples>
BEAMSIFT_KERNEL inline SegmentNoise measure_segment(const Samples& samples, float unit,
                                                    const Clipping& clipping) {
  // A deviation under this share of the mean, about eight times a float's precision, is only rounding error.
  constexpr float kRounding = 1e-6F;
  const auto varies = [](const SegmentNoise& noise) { return noise.sigma > kRounding * fabsf(noise.mean); };
  const SegmentNoise all = samples.moments(-INFINITY, INFINITY);
  if (!varies(all)) return {all.mean * unit, 0, all.count};

  // Strong signals inflate the deviation enough to hide inside a wide clip. So narrow passes shed them first,
  // and wide passes then take the noise's own tail back, until the count of samples settles. The wide clip is
  // widened by kFewSamples / count, for the error of a deviation that comes from few samples.
  //
  // These four values are judgements, not measurements. More narrow passes, or a narrower clip, would shed
  // more signals, but would need more wide passes to recover, and the passes are most of this function's
  // cost.
  constexpr int kNarrowPasses = 3;
  constexpr int kWidePasses = 4;
  constexpr float kNarrowSigmas = 2;
  constexpr float kFewSamples = 8;
  const float wide = clipping.sigmas * (1 + kFewSamples / static_cast<float>(all.count));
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
