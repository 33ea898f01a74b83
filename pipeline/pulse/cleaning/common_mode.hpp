#pragma once

// The steps of cleaning that remove the common mode. Hum, a noise diode and a step in gain move the whole
// band together, for much of a chunk. Only such a chunk gets zero-DM subtraction, since that also takes much
// of a wide pulse of low DM.

#include "pipeline/pulse/cleaning/impulses.hpp"

namespace beamsift {

// Decides whether a beam has a common mode, by counting the spectra that are far from the baseline across the
// band. `step` threads may share the beam, each with its own `offset` below `step`. `total` must add a value
// over all of them, and the thread with offset 0 writes the decision.
template <class Total>
BEAMSIFT_KERNEL inline void judge_common_mode(const Cleaning& cleaning, Index beam, int offset, int step,
                                              const Total& total) {
  constexpr float kSigmas = 4;
  // The baselines' own slope is put back into the means, so that a chunk without them is flat.
  float slopes = 0;
  float used = 0;
  for (Index channel = offset; channel < cleaning.plane.width; channel += step) {
    const Index item = beam * cleaning.plane.width + channel;
    if (cleaning.uses[item] != ChannelUse::used) continue;
    slopes += cleaning.scales.slope[item] * cleaning.scales.gain[item];
    ++used;
  }
  slopes = total(slopes);
  const float slope = slopes / total(used);
  float low = 0;
  float high = 0;
  float present = 0;
  for (Index time = offset; time < cleaning.cleaned.chunk; time += step) {
    const Range row = Range{time, time + 1}.shifted(beam * cleaning.cleaned.chunk);
    const BoxSum spectrum(cleaning.quarters, row);
    const float limit = kSigmas * sqrtf(spectrum.count);
    present += spectrum.count > 0 ? 1 : 0;
    low += spectrum.sum < -limit ? 1 : 0;
    high += spectrum.sum > limit && lights_all_quarters(cleaning.quarters, row, spectrum) ? 1 : 0;
    cleaning.means[row.begin] = spectrum.sum / spectrum.count + slope * static_cast<float>(time);
  }
  low = total(low);
  high = total(high);
  present = total(present);
  if (offset > 0) return;
  // The common mode is subtracted if over 1/20 of the spectra are low, since no burst is negative. A wide
  // burst of low DM can make spectra high, but not for long, nor chunk after chunk. So high spectra count
  // only if they are over 1/3 of this chunk, or over 1/12 of this chunk and of two of the four before it.
  CommonMode& mode = cleaning.modes[beam];
  const bool often_high = 12 * high > present;
  const unsigned earlier = mode.high_chunks & 0xfU;
  const bool recurring = (earlier & (earlier - 1)) != 0;
  mode.subtract =
      cleaning.enabled && (20 * low > present || 3 * high > present || (often_high && recurring)) ? 1 : 0;
  mode.high_chunks = mode.high_chunks << 1 | (often_high ? 1U : 0U);
}

// Each channel loses its own least-squares multiple of the band's mean, so the spectrum of the
// interference does not matter.
BEAMSIFT_KERNEL inline void subtract_common_mode(const Cleaning& cleaning, Index item) {
  const Index width = cleaning.plane.width;
  const Index first = item / width * cleaning.cleaned.chunk;
  if (cleaning.modes[item / width].subtract == 0 || cleaning.uses[item] == ChannelUse::empty) return;
  float* column = cleaning.plane.row(first) + item % width;
  const float* means = cleaning.means + first;
  double sum_mean = 0;
  double sum_sample = 0;
  double squares = 0;
  double products = 0;
  double count = 0;
  for (int time = 0; time < cleaning.cleaned.chunk; ++time) {
    const double sample = column[time * width] - cleaning.scales.start[item];
    const double mean = means[time];
    if (std::isnan(sample + mean)) continue;
    sum_mean += mean;
    sum_sample += sample;
    squares += mean * mean;
    products += mean * sample;
    ++count;
  }
  const double spread = squares * count - sum_mean * sum_mean;
  const auto multiple =
      static_cast<float>(spread > 0 ? (products * count - sum_mean * sum_sample) / spread : 0);
  for (int time = 0; time < cleaning.cleaned.chunk; ++time) column[time * width] -= multiple * means[time];
}

}  // namespace beamsift
