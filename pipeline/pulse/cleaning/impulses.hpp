#pragma once

// The steps of cleaning that work on spectra. They remove impulses, which are brief interference that lights
// the whole band at once, as no dispersed burst does. They also remove dropouts, and scale down rises in the
// noise.

#include "pipeline/pulse/cleaning/cleaning.hpp"

namespace beamsift {

// The total of some spectra, over the quarters of the band from `first` up to `end`.
struct BoxSum {
  BEAMSIFT_KERNEL BoxSum(const QuarterSums* spectra, Range times, int first = 0, int end = kQuarters) {
    for (Index time = times.begin; time < times.end; ++time) {
      for (int quarter = first; quarter < end; ++quarter) {
        sum += spectra[time].sums[quarter];
        count += spectra[time].counts[quarter];
      }
    }
  }

  BEAMSIFT_KERNEL bool below(float mean) const { return sum < mean * count; }

  float sum = 0;
  float count = 0;
};

// A box is a run of spectra that may be an impulse. A part of a box, in time or in frequency, is lit if its
// mean is at least this share of the whole box's. A quarter of the band is also lit if it is plainly above
// the noise.
constexpr float kLit = 0.4F;

// Whether at least three of the band's four quarters have data in the box, and each of those is lit. `whole`
// is the box's total.
BEAMSIFT_KERNEL inline bool lights_all_quarters(const QuarterSums* spectra, Range box, const BoxSum& whole) {
  int quarters = 0;
  for (int quarter = 0; quarter < kQuarters; ++quarter) {
    const BoxSum own(spectra, box, quarter, quarter + 1);
    if (own.below(kLit * whole.sum / whole.count) && own.sum < 5 * sqrtf(own.count)) return false;
    quarters += own.count > 0 ? 1 : 0;
  }
  return quarters > 2;
}

// Whether the power in `window` is undispersed. The lag is the difference between its mean arrival times in
// the lowest and the highest quarter of the band. The lag plus two standard errors must be less than what
// `delays` gives, which has each quarter's delay at the highest DM of an impulse.
BEAMSIFT_KERNEL inline bool arrives_at_once(const QuarterSums* spectra, Range window, const float* delays) {
  const int low = BoxSum(spectra, window, 0, 1).count > 0 ? 0 : 1;
  const int high =
      BoxSum(spectra, window, kQuarters - 1, kQuarters).count > 0 ? kQuarters - 1 : kQuarters - 2;
  float lag = 0;
  float variance = 0;
  for (int end = 0; end < 2; ++end) {
    const int quarter = end == 0 ? low : high;
    const float sum = BoxSum(spectra, window, quarter, quarter + 1).sum;
    if (sum <= 0) return false;
    for (Index time = window.begin; time < window.end; ++time) {
      const float weight = 0.5F * static_cast<float>(2 * time + 1 - window.begin - window.end) / sum;
      lag += (end == 0 ? weight : -weight) * spectra[time].sums[quarter];
      variance += weight * weight * spectra[time].counts[quarter];
    }
  }
  return lag + 2 * sqrtf(variance) < delays[low] - delays[high];
}

// Whether the spectra `box` are an impulse: they are bright, light the whole band, are lit at both ends, have
// dark spectra on both sides, and arrive at once.
BEAMSIFT_KERNEL inline bool is_impulse(const QuarterSums* spectra, Range chunk, Range box,
                                       const float* delays) {
  constexpr float kSigmas = 6;
  const BoxSum whole(spectra, box);
  if (whole.sum <= kSigmas * sqrtf(whole.count) || !lights_all_quarters(spectra, box, whole)) return false;
  const float lit = kLit * whole.sum / whole.count;
  // The impulse fills the box, and is not a piece of something longer.
  const Index width = box.size();
  const Index end = ceil_div(width, 4);
  const Index gap = ceil_div(width, 2);
  const auto dark = [&](Index first) {
    const BoxSum flank(spectra, Range{first, first + width}.within(chunk));
    return flank.count == 0 || flank.below(lit / 2);
  };
  return !BoxSum(spectra, {box.begin, box.begin + end}).below(lit) &&
         !BoxSum(spectra, {box.end - end, box.end}).below(lit) && dark(box.begin - gap - width) &&
         dark(box.end + gap) && arrives_at_once(spectra, box.widened(gap).within(chunk), delays);
}

// Writes the width of the widest impulse that starts at a spectrum, which is the item.
BEAMSIFT_KERNEL inline void find_impulse(const Cleaning& cleaning, Index item) {
  const Range chunk{0, cleaning.cleaned.chunk};
  const Index time = item % chunk.end;
  int found = 0;
  for (int width = 1; cleaning.enabled && width <= kWidestImpulse && time + width <= chunk.end; width *= 2) {
    if (is_impulse(cleaning.quarters + (item - time), chunk, {time, time + width}, cleaning.impulse_delays))
      found = width;
  }
  cleaning.impulses[item] = static_cast<std::uint8_t>(found);
}

// The factor that scales one quarter of a spectrum down, if the noise in the kReach spectra up to it or from
// it on is clearly too high. Otherwise it is 1. The noise is measured on the negative samples, which hold no
// pulse.
BEAMSIFT_KERNEL inline float noise_weight(const QuarterSums* spectra, Range chunk, Index time, int quarter) {
  constexpr Index kReach = 8;
  float variance = 1;
  for (int side = 0; side < 2; ++side) {
    const Range times = Range{time, time + kReach}.shifted(side * (1 - kReach)).within(chunk);
    float lows = 0;
    float count = 0;
    for (Index i = times.begin; i < times.end; ++i) {
      lows += spectra[i].lows[quarter];
      count += spectra[i].counts[quarter];
    }
    // 2 * lows / count estimates the variance, with a relative error of sqrt(5 / count).
    if (2 * lows > 1.15F * count + 5 * sqrtf(5 * count)) variance = fmaxf(variance, 2 * lows / count);
  }
  return 1 / sqrtf(variance);
}

// Writes a spectrum's tally and weights. An impulse is removed with its wings. A spectrum far below the
// baseline is a dropout, and is removed too.
BEAMSIFT_KERNEL inline void tally_spectrum(const Cleaning& cleaning, Index item) {
  const auto chunk = static_cast<Index>(cleaning.cleaned.chunk);
  const auto time = static_cast<int>(item % chunk);
  const Range starts =
      Range{time - kWidestImpulse, time + 1}.widened(kWidestImpulse / 2 + 1).within({0, chunk});
  const std::uint8_t* widths = cleaning.impulses + (item - time);
  int covering = 0;
  for (auto start = static_cast<int>(starts.begin); start < starts.end; ++start) {
    const int width = widths[start];
    const int wing = width / 2 + 1;
    covering += width > 0 && time >= start - wing && time < start + width + wing ? 1 : 0;
  }
  constexpr float kDropoutSigmas = -10;
  const BoxSum spectrum(cleaning.quarters, {item, item + 1});
  const bool dropout = cleaning.enabled && spectrum.sum < kDropoutSigmas * sqrtf(spectrum.count);
  const bool removed = (covering > 0 || dropout) && spectrum.count > 0;
  cleaning.tallies[item] = removed ? kImpulseTally : static_cast<int>(spectrum.count);
  for (int quarter = 0; quarter < kQuarters; ++quarter) {
    cleaning.weights[item * kQuarters + quarter] =
        removed
            ? NAN
            : (cleaning.enabled ? noise_weight(cleaning.quarters + (item - time), {0, chunk}, time, quarter)
                                : 1);
  }
}

}  // namespace beamsift
