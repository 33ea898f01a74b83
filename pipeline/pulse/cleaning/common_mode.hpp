#pragma once

// The step of cleaning that subtracts the common mode. Hum, a noise diode and a step in gain move the whole
// band together. hum.hpp decides what is subtracted.

#include "pipeline/pulse/cleaning/cleaning.hpp"

namespace beamsift {

// The sums of a least-squares line through some of a channel's samples, against the common mode.
struct ModeFit {
  double count = 0;
  double levels = 0;
  double samples = 0;
  double squares = 0;
  double products = 0;

  BEAMSIFT_KERNEL double spread() const { return squares - levels * levels / count; }
  BEAMSIFT_KERNEL double covariance() const { return products - levels * samples / count; }

  // Adds another part's sums. If `centred`, the part has a mean of its own.
  BEAMSIFT_KERNEL void add(const ModeFit& part, bool centred) {
    count += part.count;
    levels += centred ? 0 : part.levels;
    samples += centred ? 0 : part.samples;
    squares += centred ? part.spread() : part.squares;
    products += centred ? part.covariance() : part.products;
  }
};

// Each channel loses its own least-squares multiple of the common mode, so the spectrum of the interference
// does not matter. The item is a channel.
BEAMSIFT_KERNEL inline void subtract_common_mode(const Cleaning& cleaning, Index item) {
  // A bright burst would spoil the multiple, and so leave a copy of the mode along its own track. So a slice
  // is left out if its variance is more than twice the noise's, plus what the mode gives a channel that has
  // kMostMultiple times the band's share of it.
  constexpr double kMostMultiple = 3;
  const Index width = cleaning.plane.width;
  const Index beam = item / width;
  const CommonMode mode = cleaning.treatments[beam].mode;
  if (mode == CommonMode::none || cleaning.uses[item] == ChannelUse::empty) return;
  const int length = cleaning.cleaned.chunk / kSlices;
  float* column = cleaning.plane.row(beam * cleaning.cleaned.chunk) + item % width;
  const BandLevel* levels = cleaning.levels + beam * cleaning.cleaned.chunk;
  const double sigma = cleaning.states[item].sigma;
  ModeFit quiet;
  ModeFit all;
  for (int slice = 0; slice < kSlices; ++slice) {
    ModeFit part;
    for (int time = slice * length; time < (slice + 1) * length; ++time) {
      const double sample = column[time * width] - cleaning.scales.start[item];
      const double level = levels[time].level;
      if (std::isnan(sample + level)) continue;
      part.add({1, level, sample, level * level, level * sample}, false);
    }
    if (part.count < 2) continue;
    const double allowed = 2 + kMostMultiple * kMostMultiple * part.spread() / part.count;
    // Hum is faster than a slice, so a slice's own mean takes any swell out of the fit.
    all.add(part, mode == CommonMode::hum);
    if (cleaning.slices[(beam * kSlices + slice) * width + item % width].variance < allowed * sigma * sigma)
      quiet.add(part, mode == CommonMode::hum);
  }
  const ModeFit fit = 2 * quiet.count > all.count ? quiet : all;
  const auto multiple = static_cast<float>(fit.spread() > 0 ? fit.covariance() / fit.spread() : 0);
  for (int time = 0; time < cleaning.cleaned.chunk; ++time) {
    const float level = levels[time].level;
    column[time * width] -= std::isnan(level) ? 0 : multiple * level;
  }
}

}  // namespace beamsift
