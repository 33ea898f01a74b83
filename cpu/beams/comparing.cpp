// The CPU's form of correlate_patch() and average_patch() of pipeline/beams/patches.hpp. Every patch takes
// these steps, even where nothing is cancelled, so they have neighbouring places in the SIMD lanes.
//
// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/beams/comparing.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>

#include "cpu/beams/kernels.hpp"
#include "pipeline/beams/patches.hpp"

HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kMostLanes = 16;
using PlaceLanes = hn::CappedTag<float, kMostLanes>;

// ReferenceSamples for a run of places, which fits the first-level cache. The run is padded to whole vectors,
// with places at which no reference is present.
struct ReferenceRun {
  static constexpr int kLongest = 256;

  ReferenceRun(const Cancelling& cancelling, Range places)
      : length(places.size()), padded(round_up(length, kMostLanes)) {
    for (float* row : {sums, present, largest}) std::fill_n(row, padded, 0.0F);
    const Stack& beams = cancelling.beams;
    for (int i = 0; i < cancelling.reference_count; ++i) {
      const Index first = cancelling.references[i] * beams.beam_samples + places.begin;
      if (beams.packed) {
        read(static_cast<const std::int16_t*>(beams.samples) + first, values[i]);
      } else {
        read(static_cast<const float*>(beams.samples) + first, values[i]);
      }
    }
  }

  template <class Sample>
  void read(const Sample* HWY_RESTRICT samples, float* HWY_RESTRICT row) {
    for (Index place = 0; place < length; ++place) {
      const float sample = Stack::sigmas_of(samples[place]);
      const bool absent = std::isnan(sample);
      const float value = absent ? 0 : sample;
      row[place] = value;
      sums[place] += value;
      present[place] += absent ? 0.0F : 1.0F;
      largest[place] = fabsf(value) > largest[place] ? fabsf(value) : largest[place];
    }
    std::fill(row + length, row + padded, 0.0F);
  }

  const Index length;
  const Index padded;
  HWY_ALIGN float values[kReferences][kLongest];
  HWY_ALIGN float sums[kLongest];
  HWY_ALIGN float present[kLongest];
  HWY_ALIGN float largest[kLongest];  // of the samples' sizes
};

// Calls visit(places) for each run of a patch.
template <class Visit>
void for_each_run(const Stack& beams, Index patch, const Visit& visit) {
  const Range columns = beams.columns_of(patch);
  for (Index row = 0; row < beams.rows; ++row) {
    for (Index first = columns.begin; first < columns.end; first += ReferenceRun::kLongest)
      visit(Range{first, first + ReferenceRun::kLongest}.within(columns).shifted(row * beams.width));
  }
}

// The sums of correlate_patch(), each in one part for each lane.
class Correlation {
 public:
  explicit Correlation(const Cancelling& cancelling) : cancelling_(cancelling) {}

  void add(ReferenceRun& run) {
    clear_untrainable(run);
    for (int i = 0; i < cancelling_.reference_count; ++i) {
      for (int j = 0; j <= i; ++j) {
        auto sum = hn::Load(kLanes, products_[i][j]);
        for (Index place = 0; place < run.padded; place += step_)
          sum = hn::MulAdd(hn::Load(kLanes, run.values[i] + place), hn::Load(kLanes, run.values[j] + place),
                           sum);
        hn::Store(sum, kLanes, products_[i][j]);
      }
    }
  }

  void write(Index patch) const {
    const float count = fmaxf(total(count_), 1);
    float* covariance = cancelling_.covariances + patch * kReferences * kReferences;
    for (int i = 0; i < kReferences; ++i) {
      for (int j = 0; j <= i; ++j)
        covariance[i * kReferences + j] = covariance[j * kReferences + i] = total(products_[i][j]) / count;
    }
    cancelling_.summaries[patch] = summarise_patch(covariance, count, 2 * total(negatives_) / count);
  }

 private:
  static constexpr PlaceLanes kLanes{};
  static float total(const float* parts) {
    return hn::GetLane(hn::SumOfLanes(kLanes, hn::Load(kLanes, parts)));
  }
  static void add_to(float* parts, hn::Vec<PlaceLanes> more) {
    hn::Store(hn::Add(hn::Load(kLanes, parts), more), kLanes, parts);
  }

  // Sets the samples to 0 where the weights are not fitted, and counts the other places.
  void clear_untrainable(ReferenceRun& run) {
    const auto zero = hn::Zero(kLanes);
    for (Index place = 0; place < run.padded; place += step_) {
      const auto present = hn::Load(kLanes, run.present + place);
      const auto trainable = hn::And(hn::Gt(present, zero), hn::Le(hn::Load(kLanes, run.largest + place),
                                                                   hn::Set(kLanes, cancelling_.clip)));
      const auto negative = hn::Min(hn::Load(kLanes, run.sums + place), zero);
      add_to(count_, hn::IfThenElseZero(trainable, hn::Set(kLanes, 1)));
      add_to(negatives_, hn::IfThenElseZero(trainable, hn::Div(hn::Mul(negative, negative), present)));
      for (int i = 0; !hn::AllTrue(kLanes, trainable) && i < cancelling_.reference_count; ++i) {
        float* values = run.values[i] + place;
        hn::Store(hn::IfThenElseZero(trainable, hn::Load(kLanes, values)), kLanes, values);
      }
    }
  }

  const Cancelling& cancelling_;
  const Index step_ = static_cast<Index>(hn::Lanes(kLanes));
  HWY_ALIGN float products_[kReferences][kReferences][kMostLanes] = {};
  HWY_ALIGN float count_[kMostLanes] = {};
  HWY_ALIGN float negatives_[kMostLanes] = {};
};

HWY_FLATTEN void compare_patch(const Cancelling cancelling, Index patch) {
  const Stack beams = cancelling.beams;
  Correlation correlation(cancelling);
  for_each_run(beams, patch, [&](Range places) {
    ReferenceRun run(cancelling, places);
    correlation.add(run);
  });
  correlation.write(patch);

  const PatchSummary summary = cancelling.summaries[patch];
  for_each_run(beams, patch, [&](Range places) {
    const ReferenceRun run(cancelling, places);
    for (Index place = 0; place < run.length; ++place)
      beams.put(cancelling.mean, places.begin + place,
                unit_mean(run.sums[place], run.present[place], summary));
    for (int i = 0; summary.active != 0 && i < cancelling.reference_count; ++i) {
      for (Index place = places.begin; place < places.end; ++place)
        cancelling.kept.put(i, place, beams.at(cancelling.references[i], place));
    }
  });
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {

HWY_EXPORT(compare_patch);

void CpuBeamKernels::compare_references(const Cancelling& cancelling) {
  pool_.for_each(cancelling.beams.patches(), 1, [&](Index patch) {
    HWY_DYNAMIC_DISPATCH(compare_patch)(cancelling, patch);
  });
}

}  // namespace beamsift::cpu
#endif
