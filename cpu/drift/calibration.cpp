// The CPU kernels of calibration, and the subtraction of pedestals. A SIMD vector holds neighbouring channels
// of one spectrum, one in each lane.
//
// Highway compiles this file once for each instruction set, and picks one when the program runs.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/drift/calibration.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/drift/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// The floats in an AVX-512 vector. The cap lets arrays have a fixed size on every instruction set.
constexpr int kMaxLanes = 16;
constexpr hn::CappedTag<float, kMaxLanes> kFloats;
using Floats = hn::Vec<hn::CappedTag<float, kMaxLanes>>;

inline int lanes() { return static_cast<int>(hn::Lanes(kFloats)); }
inline float total(Floats values) { return hn::GetLane(hn::SumOfLanes(kFloats, values)); }

// An aligned copy of one segment of one spectrum, padded with missing samples to whole pairs of vectors.
struct SegmentSamples {
  // `gains` multiply the samples, unless that is null.
  SegmentSamples(const float* samples, int length, const float* gains)
      : size(static_cast<int>(round_up(length, 2 * Index{lanes()}))) {
    std::fill(std::copy_n(samples, length, values), values + size, NAN);
    if (gains == nullptr) return;
    for (int i = 0; i < length; ++i) values[i] *= gains[i];
  }

  // Divides the samples by the largest magnitude among them, and returns that magnitude.
  float rescale() {
    Floats largest = hn::Set(kFloats, kLeastUnit);
    for (int i = 0; i < size; i += lanes()) {
      const Floats value = hn::Load(kFloats, values + i);
      largest = hn::Max(largest, hn::IfThenZeroElse(hn::IsNaN(value), hn::Abs(value)));
    }
    const float unit = hn::GetLane(hn::MaxOfLanes(kFloats, largest));
    const Floats scale = hn::Set(kFloats, 1 / unit);
    for (int i = 0; i < size; i += lanes())
      hn::Store(hn::Mul(hn::Load(kFloats, values + i), scale), kFloats, values + i);
    return unit;
  }

  // The mean and standard deviation of the samples from `low` to `high`. Lane l of `even` sums channel l of
  // the even vectors, and `odd` does the same for the odd ones. Two accumulators hide the latency of the
  // additions.
  SegmentNoise moments(float low, float high) const {
    const auto inside = [&](Floats value) {
      return hn::And(hn::Ge(value, hn::Set(kFloats, low)), hn::Le(value, hn::Set(kFloats, high)));
    };
    Floats even = hn::Zero(kFloats);
    Floats odd = even;
    int count = 0;
    for (int i = 0; i < size; i += 2 * lanes()) {
      const Floats a = hn::Load(kFloats, values + i);
      const Floats b = hn::Load(kFloats, values + i + lanes());
      even = hn::Add(even, hn::IfThenElseZero(inside(a), a));
      odd = hn::Add(odd, hn::IfThenElseZero(inside(b), b));
      count += static_cast<int>(hn::CountTrue(kFloats, inside(a)) + hn::CountTrue(kFloats, inside(b)));
    }
    if (count == 0) return {0, 0, 0};
    const float mean = total(hn::Add(even, odd)) / static_cast<float>(count);

    even = odd = hn::Zero(kFloats);
    const auto add_square = [&](const float* at, Floats sum) {
      const Floats value = hn::Load(kFloats, at);
      const Floats offset = hn::IfThenElseZero(inside(value), hn::Sub(value, hn::Set(kFloats, mean)));
      return hn::MulAdd(offset, offset, sum);
    };
    for (int i = 0; i < size; i += 2 * lanes()) {
      even = add_square(values + i, even);
      odd = add_square(values + i + lanes(), odd);
    }
    return {mean, std::sqrt(total(hn::Add(even, odd)) / static_cast<float>(std::max(count - 1, 1))), count};
  }

  HWY_ALIGN float values[kMaxSegment];
  int size;
};

// An item is one segment of one row, numbered as [row][segment].
HWY_FLATTEN void measure_items(const Calibration& calibration, Range items) {
  for (Index item = items.begin; item < items.end; ++item) {
    const Segment segment = calibration.segments[item % calibration.segment_count];
    SegmentSamples samples(calibration.plane.row(item / calibration.segment_count) + segment.begin,
                           segment.length, calibration.gains_of(segment));
    const float unit = samples.rescale();
    calibration.noise[item] = measure_segment(samples, unit, calibration.clipping);
  }
}

// The team of bandpass_step(), of one thread.
struct LoneFitter {
  static constexpr int kSize = 1;
  int member = 0;

  static float from(int /*member*/, float value) { return value; }
  static float highest(float value) { return value; }
  template <class T>
  static T total(T value) {
    return value;
  }
};

// Compiled per instruction set so that the medians' inner loops use its vectors.
HWY_FLATTEN void step_fits(const Calibration& calibration, Range fits, int step) {
  for (Index fit = fits.begin; fit < fits.end; ++fit) bandpass_step(calibration, fit, step, LoneFitter{});
}

// Likewise, so that a vector holds the channels of one bin.
HWY_FLATTEN void measure_bins(const SteadySpectrum& spectrum, Range bins) {
  for (Index bin = bins.begin; bin < bins.end; ++bin) spectrum.measure(bin);
}

// Applies the formula of SegmentScale to whole vectors, and returns the number of valid samples in the
// counted columns. Each lane of `at` holds its sample's offset within the segment.
Index normalise_items(const Calibration& calibration, Range items) {
  const auto set = [](float value) { return hn::Set(kFloats, value); };
  Index valid = 0;
  for (Index item = items.begin; item < items.end; ++item) {
    const Index row = item / calibration.segment_count;
    const auto index = static_cast<int>(item % calibration.segment_count);
    const Segment segment = calibration.segments[index];
    const SegmentScale scale(calibration, row, index);
    const Range counted = calibration.counted.shifted(-segment.begin).within({0, segment.length});
    const Floats counted_begin = set(static_cast<float>(counted.begin));
    const Floats counted_end = set(static_cast<float>(counted.end));
    float* samples = calibration.plane.row(row) + segment.begin;
    SegmentSamples copy(samples, segment.length, calibration.gains_of(segment));
    Floats at = hn::Iota(kFloats, 0);
    for (int i = 0; i < copy.size; i += lanes(), at = hn::Add(at, set(static_cast<float>(lanes())))) {
      const Floats x = hn::MulAdd(at, set(scale.x_step), set(scale.x));
      Floats mean = set(scale.mean[kBandpassTerms - 1]);
      for (int k = kBandpassTerms - 2; k >= 0; --k) mean = hn::MulAdd(mean, x, set(scale.mean[k]));
      const Floats gain = hn::MulAdd(at, set(scale.gain_step), set(scale.gain));
      const Floats value = hn::Mul(hn::Sub(hn::Load(kFloats, copy.values + i), mean), gain);
      const Floats limited = hn::Clamp(value, set(-SegmentScale::kLimit), set(SegmentScale::kLimit));
      hn::Store(hn::IfThenElse(hn::IsNaN(value), value, limited), kFloats, copy.values + i);
      const auto in_core = hn::And(hn::Ge(at, counted_begin), hn::Lt(at, counted_end));
      valid += static_cast<Index>(hn::CountTrue(kFloats, hn::AndNot(hn::IsNaN(value), in_core)));
    }
    std::copy_n(copy.values, segment.length, samples);
  }
  return valid;
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {

HWY_EXPORT(measure_items);
HWY_EXPORT(step_fits);
HWY_EXPORT(measure_bins);
HWY_EXPORT(normalise_items);

void CpuDriftKernels::subtract(Plane plane, const Pedestal* pedestals, Index count) {
  pool_.for_each(count * plane.rows, kGrain / kMaxSegment, [&](Index task) {
    pedestals[task / plane.rows].subtract(plane, static_cast<int>(task % plane.rows), 0, 1, std::identity{});
  });
}

void CpuDriftKernels::measure_segments(const Calibration& calibration) {
  pool_.for_ranges(Index{calibration.plane.rows} * calibration.segment_count, kGrain / kMaxSegment,
                   [&](Range items) {
                     HWY_DYNAMIC_DISPATCH(measure_items)
                     (calibration, items);
                   });
}

void CpuDriftKernels::fit_bandpass(const Calibration& calibration, int step) {
  pool_.for_ranges(calibration.fit_count(), 64, [&](Range fits) {
    HWY_DYNAMIC_DISPATCH(step_fits)(calibration, fits, step);
  });
}

void CpuDriftKernels::measure_misfits(const Calibration& calibration, float* misfits) {
  pool_.for_each(misfit_count(calibration), 1024,
                 [&](Index item) { misfits[item] = segment_misfit(calibration, item); });
}

void CpuDriftKernels::measure_steady(const SteadySpectrum& spectrum) {
  pool_.for_ranges(spectrum.count, 256, [&](Range bins) {
    HWY_DYNAMIC_DISPATCH(measure_bins)(spectrum, bins);
  });
}

void CpuDriftKernels::normalise(const Calibration& calibration) {
  pool_.for_ranges(
      Index{calibration.plane.rows} * calibration.segment_count, kGrain / kMaxSegment, [&](Range items) {
        std::atomic_ref(*calibration.valid) += HWY_DYNAMIC_DISPATCH(normalise_items)(calibration, items);
      });
}

}  // namespace beamsift::cpu
#endif
