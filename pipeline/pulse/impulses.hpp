#pragma once

// Finds brief interference that lights the whole band at once, which no dispersed burst does.

#include "pipeline/pulse/cleaning.hpp"

namespace beamsift {

// Quarters [first, end) of some of a span's spectra.
struct BoxSum {
  BEAMSIFT_KERNEL BoxSum(const QuarterSums* spectra, Range times, int first = 0, int end = kQuarters) {
    for (Index time = times.begin; time < times.end; ++time) {
      for (int quarter = first; quarter < end; ++quarter) {
        sum += spectra[time].sums[quarter];
        count += spectra[time].counts[quarter];
      }
    }
  }

  BEAMSIFT_KERNEL bool below(float level) const { return sum < level * count; }

  float sum = 0;
  float count = 0;
};

BEAMSIFT_KERNEL inline bool is_impulse(const QuarterSums* spectra, Range span, Range box) {
  constexpr float kSigmas = 6;
  constexpr float kLit = 0.4F;  // of the box's mean
  const BoxSum whole(spectra, box);
  if (whole.sum <= kSigmas * sqrtf(whole.count)) return false;
  const float lit = kLit * whole.sum / whole.count;

  int quarters = 0;
  for (int quarter = 0; quarter < kQuarters; ++quarter) {
    const BoxSum part(spectra, box, quarter, quarter + 1);
    if (part.below(lit)) return false;
    quarters += part.count > 0 ? 1 : 0;
  }
  // The impulse fills the box, and is not a piece of something longer.
  const Index width = box.size();
  const Index end = ceil_div(width, 4);
  const Index gap = ceil_div(width, 2);
  const auto dark = [&](Index first) {
    const BoxSum flank(spectra, Range{first, first + 2 * width}.within(span));
    return flank.count == 0 || flank.below(lit / 2);
  };
  return quarters > 2 && !BoxSum(spectra, {box.begin, box.begin + end}).below(lit) &&
         !BoxSum(spectra, {box.end - end, box.end}).below(lit) && dark(box.begin - gap - 2 * width) &&
         dark(box.end + gap);
}

BEAMSIFT_KERNEL inline void find_impulse(const Cleaning& cleaning, Index item) {
  const Range span{0, cleaning.history.span};
  const Index time = item % span.end;
  int found = 0;
  for (int width = 1; width <= cleaning.widest_impulse && time + width <= span.end; width *= 2) {
    if (is_impulse(cleaning.quarters + (item - time), span, {time, time + width})) found = width;
  }
  cleaning.impulses[item] = static_cast<std::uint8_t>(found);
}

// An impulse takes its wings with it. A spectrum far below the baseline is a dropout, and goes too.
BEAMSIFT_KERNEL inline void tally_spectrum(const Cleaning& cleaning, Index item) {
  const auto span = static_cast<Index>(cleaning.history.span);
  const auto time = static_cast<int>(item % span);
  const Range starts = Range{time - cleaning.widest_impulse, time + 1}
                           .widened(cleaning.widest_impulse / 2 + 1)
                           .within({0, span});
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
  cleaning.tallies[item] =
      (covering > 0 || dropout) && spectrum.count > 0 ? kImpulseTally : static_cast<int>(spectrum.count);
}

}  // namespace beamsift
