#pragma once

// The step of cleaning that fits swells. A satellite in a sidelobe, or a bright source that
// scintillates, raises and lowers some channels too fast for their baselines to follow. Such channels are as
// quiet as any from one spectrum to the next, so they are kept, less a smooth curve through their slices.

#include "pipeline/pulse/cleaning/channels.hpp"

namespace beamsift {

// A smooth curve through one channel's slices, as a straight line in each slice.
class SwellCurve {
 public:
  struct Line {
    float middle;  // the value at the middle of the slice
    float rise;    // over one slice
  };

  BEAMSIFT_KERNEL explicit SwellCurve(const SliceSet& slices) {
    // A slice that stands above both neighbours by more than this many errors holds a pulse, which the curve
    // must not follow. Noise does so in 1% of slices.
    constexpr float kPulseErrors = 2.5F;
    for (int i = 0; i < kSlices; ++i) {
      const float cap = i > 0 && i + 1 < kSlices ? fmaxf(slices.mean(i - 1), slices.mean(i + 1)) : NAN;
      const float limit = cap + kPulseErrors * slices.error(i);
      means_[i] = slices.mean(i) > limit ? limit : slices.mean(i);
    }
    // A stiffer curve absorbs less of a wide pulse, so the stiffest is taken that leaves the slices as noise
    // would. The allowance is one deviation of their scatter.
    constexpr float kAllowance = 0.35F;
    const float limit = fmaxf(slices.roughness(), 1) + kAllowance;
    while (reach_ > 0 && !(scatter(slices) < limit)) reach_ /= 2;
  }

  // The least-squares line through the slices within reach. It is NaN if they have no data.
  BEAMSIFT_KERNEL Line line(int slice) const {
    const int reach = reach_ > 0 ? reach_ : 1;
    const Range near = Range{slice, slice + 1}.widened(reach).within({0, kSlices});
    float pivot = NAN;
    float count = 0;
    float steps = 0;
    float squares = 0;
    float sum = 0;
    float products = 0;
    for (Index i = near.begin; i < near.end; ++i) {
      if (std::isnan(means_[i])) continue;
      pivot = std::isnan(pivot) ? means_[i] : pivot;
      const auto step = static_cast<float>(i - slice);
      count += 1;
      steps += step;
      squares += step * step;
      sum += means_[i] - pivot;
      products += step * (means_[i] - pivot);
    }
    const float rise = count > 1 ? (count * products - steps * sum) / (count * squares - steps * steps) : 0;
    const bool own = reach_ == 0 && !std::isnan(means_[slice]);
    return {own ? means_[slice] : pivot + (sum - rise * steps) / count, rise};
  }

  // The same line, in a slice of that many spectra.
  BEAMSIFT_KERNEL SliceRamp ramp(int slice, int length) const {
    const Line own = line(slice);
    const float slope = own.rise / static_cast<float>(length);
    return {own.middle - slope * 0.5F * static_cast<float>(length - 1), slope};
  }

 private:
  // The slices' scatter about the curve. A line through n slices takes 1/n of the variance out of the middle
  // one.
  BEAMSIFT_KERNEL float scatter(const SliceSet& slices) const {
    const float restored = sqrtf(1 + 0.5F / static_cast<float>(reach_));
    float sum = 0;
    for (int i = 0; i < kSlices; ++i) sum += slices.misfit(i, (means_[i] - line(i).middle) * restored);
    return sum / kSlices;
  }

  float means_[kSlices];
  int reach_ =
      kSlices / 2;  // the slices on either side that a line is fitted to; at 0 each keeps its own mean
};

// Makes a swelling channel's curve its baseline. The item is a channel.
BEAMSIFT_KERNEL inline void follow_swell(const Cleaning& cleaning, Index item) {
  if (cleaning.uses[item] != ChannelUse::swelling) return;
  const Index width = cleaning.cleaned.channels;
  const SwellCurve curve{SliceSet(cleaning, item)};
  for (int slice = 0; slice < kSlices; ++slice) {
    cleaning.ramps[cleaning.slice_place(item / width, slice, item % width)] =
        curve.ramp(slice, cleaning.slice_spectra());
  }
  cleaning.scales[item].slope = NAN;
}

}  // namespace beamsift
