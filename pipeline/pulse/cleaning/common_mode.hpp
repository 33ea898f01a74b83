#pragma once

// The step of cleaning that fits the common mode to each channel. Hum, a noise diode and a step in gain move
// the whole band together. hum.hpp decides what is subtracted.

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

  BEAMSIFT_KERNEL void add(const ModeFit& part) {
    count += part.count;
    levels += part.levels;
    samples += part.samples;
    squares += part.squares;
    products += part.products;
  }
};

// One channel's sums over one slice. They are floats, since a slice is short.
struct ModeSums {
  float count = 0;
  float levels = 0;
  float samples = 0;
  float squares = 0;
  float products = 0;

  // `sample` is from the channel's baseline at the start of the chunk.
  BEAMSIFT_KERNEL void add(float sample, float level) {
    const bool absent = std::isnan(sample);
    count += absent ? 0.0F : 1.0F;
    add_present(absent ? 0 : sample, absent ? 0 : level);
  }

  // The part of add() that is left if the sample is present. The caller adds to `count`.
  BEAMSIFT_KERNEL void add_present(float own, float mode) {
    levels += mode;
    samples += own;
    squares += mode * mode;
    products += mode * own;
  }
};

// Each channel loses its own least-squares multiple of the common mode, so the spectrum of the interference
// does not matter. A back end adds up the mode_parts() of a channel's slices, and puts the multiple into the
// channel's scale.
struct ModeParts {
  ModeFit all;
  ModeFit quiet;  // without the slices that hold a burst

  BEAMSIFT_KERNEL void add(const ModeParts& other) {
    all.add(other.all);
    quiet.add(other.quiet);
  }
  BEAMSIFT_KERNEL float multiple() const {
    const ModeFit fit = 2 * quiet.count > all.count ? quiet : all;
    return static_cast<float>(fit.spread() > 0 ? fit.covariance() / fit.spread() : 0);
  }
};

BEAMSIFT_KERNEL inline ModeParts mode_parts(const Cleaning& cleaning, Index beam, Index channel, int slice,
                                            ModeSums sums) {
  // A bright burst would spoil the multiple, and so leave a copy of the mode along its own track. So a slice
  // is not quiet if its variance is more than twice the noise's, plus what the mode gives a channel that has
  // kMostMultiple times the band's share of it.
  constexpr double kMostMultiple = 3;
  const Index item = beam * cleaning.cleaned.channels + channel;
  if (sums.count < 2 || cleaning.uses[item] == ChannelUse::empty) return {};
  ModeFit part{sums.count, sums.levels, sums.samples, sums.squares, sums.products};
  const double sigma = cleaning.states[item].sigma;
  const double allowed = 2 + kMostMultiple * kMostMultiple * part.spread() / part.count;
  // Hum is faster than a slice, so a slice's own mean takes any swell out of the fit.
  if (cleaning.treatments[beam].mode == CommonMode::hum)
    part = {part.count, 0, 0, part.spread(), part.covariance()};
  const bool quiet =
      cleaning.slices[cleaning.slice_place(beam, slice, channel)].variance < allowed * sigma * sigma;
  return {part, quiet ? part : ModeFit{}};
}

}  // namespace beamsift
