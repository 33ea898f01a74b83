// The CPU's loops for pipeline/pulse/cleaning/.
//
// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pulse/cleaning.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <array>
#include <span>

#include "cpu/pulse/kernels.hpp"
#include "pipeline/pulse/cleaning/alarms.hpp"
#include "pipeline/pulse/cleaning/common_mode.hpp"
#include "pipeline/pulse/cleaning/spectra.hpp"
#include "pipeline/pulse/cleaning/swells.hpp"

// Most of these are plain loops, which the compiler vectorises. A SIMD lane holds one channel.
HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {

// A strip is the neighbouring channels that are worked on together. It is small enough for its arrays to stay
// in the first-level cache.
constexpr int kStrip = 512;
using Strip = std::array<float, kStrip>;

// Measures one slice of one beam. Each member of SliceSums has an array of its own, so that a vector can load
// it.
void measure_slice(const Cleaning& cleaning, Index slice) {
  if (cleaning.skips(slice / kSlices)) return;
  const int width = cleaning.plane.width;
  const int length = cleaning.cleaned.chunk / kSlices;
  for (int first = 0; first < width; first += kStrip) {
    const int size = std::min(kStrip, width - first);
    Strip pivots;
    pivots.fill(NAN);
    Strip sums{};
    Strip squares{};
    Strip counts{};
    Strip lowest{};
    Strip highest{};
    const auto sums_of = [&](int i) {
      return SliceSums{pivots[i], sums[i], squares[i], counts[i], lowest[i], highest[i]};
    };
    const float* columns = cleaning.plane.row(slice * length) + first;
    for (Index time = 0; time < length; ++time) {
      const float* HWY_RESTRICT samples = columns + time * width;
      for (int i = 0; i < size; ++i) {
        SliceSums own = sums_of(i);
        own.add(samples[i]);
        pivots[i] = own.pivot;
        sums[i] = own.sum;
        squares[i] = own.squares;
        counts[i] = own.count;
        lowest[i] = own.lowest;
        highest[i] = own.highest;
      }
    }
    for (int i = 0; i < size; ++i)
      cleaning.slices[slice * width + first + i] = sums_of(i).finish(columns + i, width, length);
  }
}

HWY_FLATTEN void follow_channels(const Cleaning& cleaning, Range items) {
  for (Index item = items.begin; item < items.end; ++item) follow_channel(cleaning, item);
}

// Scales up to one strip of the spectrum `row` of the plane.
HWY_INLINE void to_sigmas(const Cleaning& cleaning, Index row, Range channels, float* HWY_RESTRICT sigmas) {
  const auto time = static_cast<int>(row % cleaning.cleaned.chunk);
  const Index first = row / cleaning.cleaned.chunk * cleaning.plane.width + channels.begin;
  const ChannelScales scales = cleaning.scales;
  const float* HWY_RESTRICT samples = cleaning.plane.row(row) + channels.begin;
  for (Index i = 0, size = channels.size(); i < size; ++i)
    sigmas[i] = scales.apply(first + i, time, samples[i]);
}

template <class Visitor>
HWY_INLINE void for_each_strip(Range channels, const Visitor& visit) {
  for (Index first = channels.begin; first < channels.end; first += kStrip)
    visit(Range{first, first + kStrip}.within(channels));
}

// Writes one spectrum's EighthSums. A lane holds the running sums of every `lanes`-th channel of the
// eighth.
void sum_eighths(const Cleaning& cleaning, Index row) {
  namespace hn = hwy::HWY_NAMESPACE;
  if (cleaning.skips(row / cleaning.cleaned.chunk)) return;
  const hn::CappedTag<float, 16> floats;
  const auto lanes = static_cast<Index>(hn::Lanes(floats));
  Strip strip;
  for (int eighth = 0; eighth < kEighths; ++eighth) {
    auto sums = hn::Zero(floats);
    auto counts = sums;
    auto lows = sums;
    for_each_strip(cleaning.eighth(eighth), [&](Range channels) {
      to_sigmas(cleaning, row, channels, strip.data());
      std::fill(strip.begin() + channels.size(), strip.begin() + round_up(channels.size(), lanes), NAN);
      for (Index i = 0; i < channels.size(); i += lanes) {
        const auto sigmas = hn::LoadU(floats, &strip[i]);
        const auto present = hn::IfThenZeroElse(hn::IsNaN(sigmas), sigmas);
        const auto low = hn::Min(present, hn::Zero(floats));
        sums = hn::Add(sums, present);
        counts = hn::Add(counts, hn::IfThenZeroElse(hn::IsNaN(sigmas), hn::Set(floats, 1)));
        lows = hn::MulAdd(low, low, lows);
      }
    });
    cleaning.eighths[row].sums[eighth] = hn::GetLane(hn::SumOfLanes(floats, sums));
    cleaning.eighths[row].counts[eighth] = hn::GetLane(hn::SumOfLanes(floats, counts));
    cleaning.eighths[row].lows[eighth] = hn::GetLane(hn::SumOfLanes(floats, lows));
  }
}

// So many 16-bit samples of a cleaned channel fill a cache line.
constexpr int kTransposedSpectra = 32;

// Scales one group of kTransposedSpectra spectra, and writes it by channel.
void store_transposed(const Cleaning& cleaning, Index group) {
  const ChunkSamples& cleaned = cleaning.cleaned;
  const Index first_row = group * kTransposedSpectra;
  const Index place = first_row % cleaned.chunk;
  std::int16_t staged[kTransposedSpectra][kStrip];
  Strip sigmas;
  for (int quarter = 0; quarter < kQuarters; ++quarter) {
    for_each_strip(cleaning.quarter(quarter), [&](Range channels) {
      const Index size = channels.size();
      for (int time = 0; time < kTransposedSpectra; ++time) {
        to_sigmas(cleaning, first_row + time, channels, sigmas.data());
        const float weight = cleaning.weights[(first_row + time) * kQuarters + quarter];
        for (Index i = 0; i < size; ++i) staged[time][i] = to_history(sigmas[i] * weight);
      }
      for (Index i = 0; i < size; ++i) {
        std::int16_t* HWY_RESTRICT out = cleaned.row(first_row / cleaned.chunk, channels.begin + i) + place;
        for (int time = 0; time < kTransposedSpectra; ++time) out[time] = staged[time][i];
      }
    });
  }
}

// Sums one group of one beam's cleaned channels, a strip of spectra at a time. A lane holds one spectrum.
void sum_group(const Cleaning& cleaning, Index item) {
  const ChunkSamples& cleaned = cleaning.cleaned;
  const Index beam = item / kGroups;
  const Index group = item % kGroups;
  const Range channels = channels_of_groups(cleaned.channels, {group, group + 1});
  for (Index first = 0; first < cleaned.chunk; first += kStrip) {
    std::array<int, kStrip> sums{};
    std::array<int, kStrip> counts{};
    for (Index channel = channels.begin; channel < channels.end; ++channel) {
      const std::int16_t* HWY_RESTRICT samples = cleaned.row(beam, channel) + first;
      for (int i = 0; i < kStrip; ++i) {
        sums[i] += zero_if_absent(samples[i]);
        counts[i] += samples[i] == kAbsent ? 0 : 1;
      }
    }
    GroupSum* out = cleaning.groups + (beam * cleaned.chunk + first) * kGroups + group;
    for (Index i = 0; i < kStrip; ++i)
      out[i * kGroups] = {static_cast<float>(sums[i]) / kHistorySigma, static_cast<float>(counts[i])};
  }
}

HWY_FLATTEN void raise_some_alarms(const Cleaning& cleaning, Range items) {
  const int chunk = cleaning.cleaned.chunk;
  const int alarms = alarms_in(chunk);
  for (Index item = items.begin; item < items.end; ++item) {
    cleaning.alarms[item] = alarm_value(brightest_box(cleaning.groups + item / alarms * chunk * kGroups,
                                                      alarm_spectra(chunk, static_cast<int>(item % alarms))));
  }
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {

namespace {

void run_step(ThreadPool& pool, const Cleaning& cleaning, void (*step)(const Cleaning&, Index), Index count,
              Index grain) {
  pool.for_each(count, grain, [&](Index item) { step(cleaning, item); });
}

}  // namespace

HWY_EXPORT(measure_slice);
HWY_EXPORT(follow_channels);
HWY_EXPORT(sum_eighths);
HWY_EXPORT(store_transposed);
HWY_EXPORT(sum_group);
HWY_EXPORT(raise_some_alarms);

void CpuPulseKernels::measure_channels(const Cleaning& cleaning) {
  const Index channels = cleaning.channel_count();
  if (!cleaning.again) run_step(pool_, cleaning, blank_runs, channels, 128);
  run_step(pool_, cleaning, HWY_DYNAMIC_DISPATCH(measure_slice), Index{cleaning.cleaned.beams} * kSlices, 1);
  pool_.for_ranges(channels, 128, [&](Range items) {
    HWY_DYNAMIC_DISPATCH(follow_channels)(cleaning, items);
  });
  run_step(pool_, cleaning, flag_channel, channels, kGrain);
  if (cleaning.again)
    pool_.for_each(channels, 128, [&](Index item) { subtract_swell(cleaning, item, {0, kSlices}); });
  run_step(pool_, cleaning, HWY_DYNAMIC_DISPATCH(sum_eighths), cleaning.plane.rows,
           kGrain / cleaning.plane.width);
  if (!cleaning.again) run_step(pool_, cleaning, level_spectrum, cleaning.plane.rows, 512);
}

void CpuPulseKernels::subtract_common_mode(const Cleaning& cleaning) {
  run_step(pool_, cleaning, beamsift::subtract_common_mode, cleaning.channel_count(), 128);
}

void CpuPulseKernels::store_chunk(const Cleaning& cleaning) {
  const Index spectra = cleaning.plane.rows;
  run_step(pool_, cleaning, count_live, Index{cleaning.cleaned.beams} * kEighths, kGrain);
  run_step(pool_, cleaning, tally_spectrum, spectra, 512);
  run_step(pool_, cleaning, HWY_DYNAMIC_DISPATCH(store_transposed),
           spectra / HWY_NAMESPACE::kTransposedSpectra, 2);
}

void CpuPulseKernels::raise_alarms(const Cleaning& cleaning) {
  const Index beams = cleaning.cleaned.beams;
  run_step(pool_, cleaning, HWY_DYNAMIC_DISPATCH(sum_group), beams * kGroups, 8);
  pool_.for_ranges(beams * alarms_in(cleaning.cleaned.chunk), 512, [&](Range items) {
    HWY_DYNAMIC_DISPATCH(raise_some_alarms)(cleaning, items);
  });
}

void CpuPulseKernels::mask_impulses(const ChunkSamples& cleaned, const ImpulseMask* masks, Index count) {
  for (const ImpulseMask& mask : std::span(masks, count)) {
    for (int i = 0; i < mask.channels; ++i)
      std::fill_n(cleaned.row(mask.beam, mask.first_channel + i) + mask.first_spectrum, mask.spectra,
                  kAbsent);
  }
}

}  // namespace beamsift::cpu
#endif
