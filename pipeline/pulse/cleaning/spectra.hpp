#pragma once

// The steps of cleaning that work on one spectrum. They measure how far its whole band is from the baseline,
// remove dropouts, and scale down rises in the noise.

#include "pipeline/pulse/cleaning/cleaning.hpp"

namespace beamsift {

// Writes a spectrum's BandLevel: the median of the means of its eighths. A dispersed burst, or interference
// in part of the band, lights too few eighths at once to move it. The item is a spectrum.
BEAMSIFT_KERNEL inline void level_spectrum(const Cleaning& cleaning, Index item) {
  // The median of eight normal values has 1.16 times the deviation of their mean.
  constexpr float kMedianNoise = 1.16F;
  const EighthSums own = cleaning.eighths[item];
  float fullest = 0;
  for (const float count : own.counts) fullest = fmaxf(fullest, count);
  float means[kEighths];
  float sum = 0;
  float samples = 0;
  int voters = 0;
  for (int i = 0; i < kEighths; ++i) {
    const bool votes = 4 * own.counts[i] > fullest;
    means[i] = votes ? own.sums[i] / own.counts[i] : NAN;
    sum += votes ? own.sums[i] : 0;
    samples += votes ? own.counts[i] : 0;
    voters += votes ? 1 : 0;
  }
  float median = 0;
  for (int i = 0; i < kEighths; ++i) {
    int rank = 0;
    for (int j = 0; j < kEighths; ++j) rank += means[j] < means[i] || (means[j] == means[i] && j < i) ? 1 : 0;
    const float share = (rank == voters / 2 ? 0.5F : 0) + (rank == (voters - 1) / 2 ? 0.5F : 0);
    median += std::isnan(means[i]) ? 0 : share * means[i];
  }
  cleaning.levels[item] =
      voters > 0 ? BandLevel{median, kMedianNoise / sqrtf(samples), sum / samples} : BandLevel{NAN, NAN, NAN};
}

// The factor that scales one quarter of a spectrum down, if the noise in the kReach spectra up to it or from
// it on is clearly too high. Otherwise it is 1. The noise is measured on the negative samples, which hold no
// pulse.
BEAMSIFT_KERNEL inline float noise_weight(const EighthSums* spectra, Range chunk, Index time, int quarter) {
  constexpr Index kReach = 8;
  const int eighth = 2 * quarter;
  float variance = 1;
  for (int side = 0; side < 2; ++side) {
    const Range times = Range{time, time + kReach}.shifted(side * (1 - kReach)).within(chunk);
    float lows = 0;
    float count = 0;
    for (Index i = times.begin; i < times.end; ++i) {
      lows += spectra[i].lows[eighth] + spectra[i].lows[eighth + 1];
      count += spectra[i].counts[eighth] + spectra[i].counts[eighth + 1];
    }
    // 2 * lows / count estimates the variance, with a relative error of sqrt(5 / count).
    if (2 * lows > 1.15F * count + 5 * sqrtf(5 * count)) variance = fmaxf(variance, 2 * lows / count);
  }
  return 1 / sqrtf(variance);
}

// Writes a spectrum's tally and weights. A spectrum far below the baseline is a dropout, and is removed.
BEAMSIFT_KERNEL inline void tally_spectrum(const Cleaning& cleaning, Index item) {
  constexpr float kDropoutSigmas = -10;
  const Range chunk{0, cleaning.cleaned.chunk};
  const Index time = item % chunk.end;
  float sum = 0;
  float count = 0;
  for (int i = 0; i < kEighths; ++i) {
    sum += cleaning.eighths[item].sums[i];
    count += cleaning.eighths[item].counts[i];
  }
  const bool dropout = cleaning.enabled && sum < kDropoutSigmas * sqrtf(count);
  cleaning.tallies[item] = dropout ? kDropoutTally : static_cast<int>(count);
  for (int quarter = 0; quarter < kQuarters; ++quarter) {
    const float weight =
        cleaning.enabled ? noise_weight(cleaning.eighths + (item - time), chunk, time, quarter) : 1;
    cleaning.weights[item * kQuarters + quarter] = dropout ? NAN : weight;
  }
}

}  // namespace beamsift
