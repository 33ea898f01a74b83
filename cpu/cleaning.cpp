// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/cleaning.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <array>

#include "cpu/lane.hpp"
#include "pipeline/pulse/channels.hpp"
#include "pipeline/pulse/impulses.hpp"

// Plain loops across channels, which the compiler vectorises for each instruction set.
HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {

constexpr int kStrip = 512;
using Strip = std::array<float, kStrip>;

// Distances from a sample of the slice keep the squares small.
void measure_slice(const Cleaning& cleaning, Index slice) {
  const int width = cleaning.plane.width;
  const int length = cleaning.history.span / kSlices;
  for (int first = 0; first < width; first += kStrip) {
    const int size = std::min(kStrip, width - first);
    Strip pivots;
    pivots.fill(NAN);
    Strip sums{};
    Strip squares{};
    Strip counts{};
    for (int time = 0; time < length; ++time) {
      const float* HWY_RESTRICT samples = cleaning.plane.row(slice * length + time) + first;
      for (int i = 0; i < size; ++i) {
        const float sample = samples[i];
        const float pivot = pivots[i] = std::isnan(pivots[i]) ? sample : pivots[i];
        const float distance = std::isnan(sample) ? 0 : sample - pivot;
        sums[i] += distance;
        squares[i] += distance * distance;
        counts[i] += std::isnan(sample) ? 0.0F : 1.0F;
      }
    }
    for (int i = 0; i < size; ++i)
      cleaning.slices[slice * width + first + i] = make_slice(pivots[i], sums[i], squares[i], counts[i]);
  }
}

HWY_FLATTEN void follow_channels(const Cleaning& cleaning, Range items) {
  for (Index item = items.begin; item < items.end; ++item) follow_channel(cleaning, item);
}

// Leaves the spectrum in sigmas.
void sum_quarters(const Cleaning& cleaning, Index row) {
  namespace hn = hwy::HWY_NAMESPACE;
  const auto time = static_cast<int>(row % cleaning.history.span);
  const Index channels = row / cleaning.history.span * cleaning.plane.width;
  const ChannelScales scales = cleaning.scales;
  float* HWY_RESTRICT samples = cleaning.plane.row(row);
  for (int i = 0, width = cleaning.plane.width; i < width; ++i)
    samples[i] = scales.apply(channels + i, time, samples[i]);

  const hn::ScalableTag<float> floats;
  const auto lanes = static_cast<int>(hn::Lanes(floats));
  for (int quarter = 0; quarter < kQuarters; ++quarter) {
    auto sums = hn::Zero(floats);
    auto counts = hn::Zero(floats);
    int i = cleaning.part_edge(2 * quarter);
    const int end = cleaning.part_edge(2 * quarter + 2);
    for (; i + lanes <= end; i += lanes) {
      const auto sigmas = hn::LoadU(floats, samples + i);
      sums = hn::Add(sums, hn::IfThenZeroElse(hn::IsNaN(sigmas), sigmas));
      counts = hn::Add(counts, hn::IfThenZeroElse(hn::IsNaN(sigmas), hn::Set(floats, 1)));
    }
    float sum = hn::GetLane(hn::SumOfLanes(floats, sums));
    float count = hn::GetLane(hn::SumOfLanes(floats, counts));
    for (; i < end; ++i) {
      sum += std::isnan(samples[i]) ? 0 : samples[i];
      count += std::isnan(samples[i]) ? 0 : 1;
    }
    cleaning.quarters[row].sums[quarter] = sum;
    cleaning.quarters[row].counts[quarter] = count;
  }
}

// A cache line of the history.
constexpr int kPatchSpectra = 32;

void store_patches(const Cleaning& cleaning, Index patch_row) {
  const History& history = cleaning.history;
  const Index first_row = patch_row * kPatchSpectra;
  const Index place = history.newest_span(0) + first_row % history.span;
  std::int16_t patch[kPatchSpectra][kStrip];
  for (int first = 0; first < history.channels; first += kStrip) {
    const int size = std::min(kStrip, history.channels - first);
    for (int time = 0; time < kPatchSpectra; ++time) {
      const float* HWY_RESTRICT sigmas = cleaning.plane.row(first_row + time) + first;
      const float keep = cleaning.tallies[first_row + time] == kImpulseTally ? NAN : 1;
      for (int i = 0; i < size; ++i) patch[time][i] = to_history(sigmas[i] * keep);
    }
    for (int i = 0; i < size; ++i) {
      std::int16_t* HWY_RESTRICT out = history.ring(first_row / history.span, 0, first + i) + place;
      for (int time = 0; time < kPatchSpectra; ++time) out[time] = patch[time][i];
    }
  }
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {

HWY_EXPORT(measure_slice);
HWY_EXPORT(follow_channels);
HWY_EXPORT(sum_quarters);
HWY_EXPORT(store_patches);

void CpuLane::clean(const Cleaning& cleaning) {
  const auto step = [&](auto body, Index count, Index grain) {
    pool_.for_each(count, std::max<Index>(grain, 1), [&](Index item) { body(cleaning, item); });
  };
  const Index beams = cleaning.history.beams;
  const Index channels = cleaning.channel_count();
  const Index spectra = cleaning.plane.rows;
  step(blank_runs, channels, 128);
  step(HWY_DYNAMIC_DISPATCH(measure_slice), beams * kSlices, 1);
  pool_.for_ranges(channels, 128, [&](Range items) {
    HWY_DYNAMIC_DISPATCH(follow_channels)(cleaning, items);
  });
  step(flag_channel, channels, kGrain);
  step(count_live, beams * kParts, kGrain);
  step(HWY_DYNAMIC_DISPATCH(sum_quarters), spectra, kGrain / cleaning.plane.width);
  step(find_impulse, spectra, 512);
  step(tally_spectrum, spectra, 512);
  step(HWY_DYNAMIC_DISPATCH(store_patches), spectra / HWY_NAMESPACE::kPatchSpectra, 2);
}

}  // namespace beamsift::cpu
#endif
