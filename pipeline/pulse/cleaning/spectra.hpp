#pragma once

// The steps of cleaning that work on one spectrum. They measure how far its whole band is from the baseline,
// remove dropouts, and scale down rises in the noise.

#include "pipeline/pulse/cleaning/cleaning.hpp"
#include "pipeline/pulse/cleaning/median.hpp"

namespace beamsift {

// Writes a spectrum's BandLevel: the median of the means of its eighths. A dispersed burst,
// or interference in part of the band, lights too few eighths at once to move it. The item is a spectrum.
BEAMSIFT_KERNEL inline void level_spectrum(const Cleaning& cleaning, Index item) {
  // The median of eight normal values has 1.16 times the deviation of their mean.
  constexpr float kMedianNoise = 1.16F;
  const int chunk = cleaning.cleaned.chunk;
  EighthSum own[kEighths];
  float fullest = 0;
  for (int i = 0; i < kEighths; ++i) {
    own[i] = cleaning.eighth(item / chunk, i)[item % chunk];
    fullest = greater(fullest, own[i].count);
  }
  float means[kEighths];
  float sum = 0;
  float samples = 0;
  int voters = 0;
  for (int i = 0; i < kEighths; ++i) {
    const bool votes = 4 * own[i].count > fullest;
    means[i] = votes ? own[i].sum / own[i].count : NAN;
    sum += votes ? own[i].sum : 0;
    samples += votes ? own[i].count : 0;
    voters += votes ? 1 : 0;
  }
  const MiddleValues middle = middle_of(means);
  const float median = middle.lower / 2 + middle.upper / 2;
  cleaning.levels[item] =
      voters > 0 ? BandLevel{median, kMedianNoise / sqrtf(samples), sum / samples} : BandLevel{NAN, NAN, NAN};
}

// Raises each quarter's variance to that of the noise in those spectra, if that is clearly above 1. The noise
// is measured on the negative samples, which hold no pulse.
BEAMSIFT_KERNEL inline void note_rises(const Cleaning& cleaning, Index beam, Range times,
                                       float (&variances)[kQuarters]) {
  float lows[kQuarters] = {};
  float counts[kQuarters] = {};
  for (Index time = times.begin; time < times.end; ++time) {
    for (int i = 0; i < kEighths; ++i) {
      const EighthSum own = cleaning.eighth(beam, i)[time];
      lows[i / 2] += own.lows;
      counts[i / 2] += own.count;
    }
  }
  // 2 * lows / count estimates the variance, with a relative error of sqrt(5 / count).
  for (int i = 0; i < kQuarters; ++i) {
    if (2 * lows[i] > 1.15F * counts[i] + 5 * sqrtf(5 * counts[i]))
      variances[i] = fmaxf(variances[i], 2 * lows[i] / counts[i]);
  }
}

// Writes a spectrum's tally and weights, and clears its spikes. A spectrum far below the baseline is a
// dropout, and is removed. A quarter is scaled down if the noise is too high in the kReach spectra up to this
// one, or from it on.
BEAMSIFT_KERNEL inline void tally_spectrum(const Cleaning& cleaning, Index item) {
  constexpr float kDropoutSigmas = -10;
  constexpr Index kReach = 8;
  const Range chunk{0, cleaning.cleaned.chunk};
  const Index beam = item / chunk.end;
  const Index time = item % chunk.end;
  float sum = 0;
  float count = 0;
  for (int i = 0; i < kEighths; ++i) {
    sum += cleaning.eighth(beam, i)[time].sum;
    count += cleaning.eighth(beam, i)[time].count;
  }
  const bool dropout = cleaning.enabled && sum < kDropoutSigmas * sqrtf(count);
  cleaning.tallies[item] = dropout ? kDropoutTally : static_cast<int>(count);
  cleaning.spikes[item] = 0;
  float variances[kQuarters] = {1, 1, 1, 1};
  for (int side = 0; cleaning.enabled && side < 2; ++side)
    note_rises(cleaning, beam, Range{time, time + kReach}.shifted(side * (1 - kReach)).within(chunk),
               variances);
  for (int i = 0; i < kQuarters; ++i)
    cleaning.weights[item * kQuarters + i] = dropout ? NAN : 1 / sqrtf(variances[i]);
}

}  // namespace beamsift
