// The CPU's loops for pipeline/pulse/cleaning/.
//
// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pulse/cleaning.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <array>
#include <span>
#include <utility>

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

// The strips of all beams are numbered by beam, and then by channel.
Index strips_in(const Cleaning& cleaning) {
  return cleaning.cleaned.beams * ceil_div(cleaning.plane.width, kStrip);
}

std::pair<Index, Range> strip_of(const Cleaning& cleaning, Index item) {
  const Index strips = ceil_div(cleaning.plane.width, kStrip);
  return {item / strips, Range{0, kStrip}.shifted(item % strips * kStrip).within({0, cleaning.plane.width})};
}

// Runs blank_runs() on those channels of a strip in which some probe may be flat. That step reads down a
// column, which is slow.
void blank_strip(const Cleaning& cleaning, Index item) {
  const Index width = cleaning.plane.width;
  const auto [beam, channels] = strip_of(cleaning, item);
  std::array<int, kStrip> flat{};
  for (Index time = 0; time < cleaning.cleaned.chunk; time += kPaddingProbe) {
    const float* HWY_RESTRICT row = cleaning.plane.row(beam * cleaning.cleaned.chunk + time) + channels.begin;
    for (Index i = 0, size = channels.size(); i < size; ++i) {
      flat[i] |= static_cast<int>(row[i] == row[i + width]) & static_cast<int>(row[i] == row[i + 2 * width]) &
                 static_cast<int>(row[i] == row[i + 3 * width]);
    }
  }
  for (Index i = 0; i < channels.size(); ++i) {
    if (flat[i] != 0) blank_runs(cleaning, beam * width + channels.begin + i);
  }
}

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

// Fits the common mode to each channel of a strip, and subtracts it. ModeSums is split as in measure_slice().
void subtract_mode(const Cleaning& cleaning, Index item) {
  const auto [beam, channels] = strip_of(cleaning, item);
  if (cleaning.treatments[beam].mode == CommonMode::none) return;
  const Index size = channels.size();
  const Index first = beam * cleaning.plane.width + channels.begin;
  const Index length = cleaning.cleaned.chunk / kSlices;
  const float* HWY_RESTRICT starts = cleaning.scales.start + first;
  std::array<ModeMultiple, kStrip> fits;
  for (int slice = 0; slice < kSlices; ++slice) {
    Strip counts{};
    Strip levels{};
    Strip samples{};
    Strip squares{};
    Strip products{};
    const auto sums_of = [&](Index i) {
      return ModeSums{counts[i], levels[i], samples[i], squares[i], products[i]};
    };
    for (Index row = (beam * kSlices + slice) * length, end = row + length; row < end; ++row) {
      const float* HWY_RESTRICT spectrum = cleaning.plane.row(row) + channels.begin;
      const float level = cleaning.levels[row].level;
      for (Index i = 0; i < size; ++i) {
        ModeSums own = sums_of(i);
        own.add(spectrum[i] - starts[i], level);
        counts[i] = own.count;
        levels[i] = own.levels;
        samples[i] = own.samples;
        squares[i] = own.squares;
        products[i] = own.products;
      }
    }
    for (Index i = 0; i < size; ++i) fits[i].add(cleaning, first + i, slice, sums_of(i));
  }
  Strip multiples;
  for (Index i = 0; i < size; ++i) multiples[i] = fits[i].value();
  for (Index row = beam * kSlices * length, end = row + kSlices * length; row < end; ++row) {
    float* HWY_RESTRICT spectrum = cleaning.plane.row(row) + channels.begin;
    const BandLevel level = cleaning.levels[row];
    for (Index i = 0; i < size; ++i) spectrum[i] -= mode_in(multiples[i], level);
  }
}

// Subtracts the swells of a strip. A channel that has none loses a line that is 0.
void subtract_swells(const Cleaning& cleaning, Index item) {
  const auto [beam, channels] = strip_of(cleaning, item);
  const Index first = beam * cleaning.plane.width + channels.begin;
  const int length = cleaning.cleaned.chunk / kSlices;
  std::array<Strip, kSlices> starts{};
  std::array<Strip, kSlices> slopes{};
  Range swelling{kStrip, 0};
  for (Index i = 0; i < channels.size(); ++i) {
    if (!has_swell(cleaning, first + i)) continue;
    swelling = {std::min(swelling.begin, i), i + 1};
    const SwellCurve curve{SliceSet(cleaning, first + i)};
    for (int slice = 0; slice < kSlices; ++slice) {
      const SwellCurve::Ramp ramp = curve.ramp(slice, length);
      starts[slice][i] = ramp.start;
      slopes[slice][i] = ramp.slope;
    }
    cleaning.scales.start[first + i] = cleaning.scales.slope[first + i] = 0;
  }
  for (int time = 0; swelling.end > 0 && time < cleaning.cleaned.chunk; ++time) {
    float* HWY_RESTRICT spectrum = cleaning.plane.row(beam * cleaning.cleaned.chunk + time) + channels.begin;
    const Strip& start = starts[time / length];
    const Strip& slope = slopes[time / length];
    const auto along = static_cast<float>(time % length);
    for (Index i = swelling.begin; i < swelling.end; ++i) spectrum[i] -= start[i] + slope[i] * along;
  }
}

HWY_FLATTEN void level_spectra(const Cleaning& cleaning, Range items) {
  for (Index item = items.begin; item < items.end; ++item) level_spectrum(cleaning, item);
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
  // A channel's samples are moved four at a time, as one 64-bit word.
  constexpr int kWord = 4;
  std::int16_t scaled[kWord][kStrip];
  std::int16_t staged[kTransposedSpectra / kWord][kStrip][kWord];
  Strip sigmas;
  for (int quarter = 0; quarter < kQuarters; ++quarter) {
    for_each_strip(cleaning.quarter(quarter), [&](Range channels) {
      const Index size = channels.size();
      for (int time = 0; time < kTransposedSpectra; ++time) {
        to_sigmas(cleaning, first_row + time, channels, sigmas.data());
        const float weight = cleaning.weights[(first_row + time) * kQuarters + quarter];
        for (Index i = 0; i < size; ++i) scaled[time % kWord][i] = to_history(sigmas[i] * weight);
        if (time % kWord != kWord - 1) continue;
        for (Index i = 0; i < size; ++i) {
          for (int part = 0; part < kWord; ++part) staged[time / kWord][i][part] = scaled[part][i];
        }
      }
      for (Index i = 0; i < size; ++i) {
        std::int16_t* HWY_RESTRICT out = cleaned.row(first_row / cleaned.chunk, channels.begin + i) + place;
        for (int time = 0; time < kTransposedSpectra; time += kWord)
          std::copy_n(staged[time / kWord][i], kWord, out + time);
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
  // The processor fetches ahead only along a row, so the strips are long.
  constexpr int kSpectra = 2048;
  const int size = std::min(kSpectra, cleaned.chunk);
  for (Index first = 0; first < cleaned.chunk; first += size) {
    std::array<int, kSpectra> sums{};
    std::array<std::int16_t, kSpectra> counts{};
    for (Index channel = channels.begin; channel < channels.end; ++channel) {
      const std::int16_t* HWY_RESTRICT samples = cleaned.row(beam, channel) + first;
      for (int i = 0; i < size; ++i) {
        sums[i] += zero_if_absent(samples[i]);
        counts[i] = static_cast<std::int16_t>(counts[i] + (samples[i] == kAbsent ? 0 : 1));
      }
    }
    GroupSum* out = cleaning.groups + (beam * cleaned.chunk + first) * kGroups + group;
    for (Index i = 0; i < size; ++i)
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

HWY_EXPORT(blank_strip);
HWY_EXPORT(measure_slice);
HWY_EXPORT(subtract_mode);
HWY_EXPORT(subtract_swells);
HWY_EXPORT(level_spectra);
HWY_EXPORT(follow_channels);
HWY_EXPORT(sum_eighths);
HWY_EXPORT(store_transposed);
HWY_EXPORT(sum_group);
HWY_EXPORT(raise_some_alarms);

void CpuPulseKernels::measure_channels(const Cleaning& cleaning) {
  const Index channels = cleaning.channel_count();
  if (!cleaning.again)
    run_step(pool_, cleaning, HWY_DYNAMIC_DISPATCH(blank_strip), HWY_NAMESPACE::strips_in(cleaning), 1);
  run_step(pool_, cleaning, HWY_DYNAMIC_DISPATCH(measure_slice), Index{cleaning.cleaned.beams} * kSlices, 1);
  pool_.for_ranges(channels, 128, [&](Range items) {
    HWY_DYNAMIC_DISPATCH(follow_channels)(cleaning, items);
  });
  run_step(pool_, cleaning, flag_channel, channels, kGrain);
  if (cleaning.again)
    run_step(pool_, cleaning, HWY_DYNAMIC_DISPATCH(subtract_swells), HWY_NAMESPACE::strips_in(cleaning), 1);
  run_step(pool_, cleaning, HWY_DYNAMIC_DISPATCH(sum_eighths), cleaning.plane.rows,
           kGrain / cleaning.plane.width);
  if (cleaning.again) return;
  pool_.for_ranges(cleaning.plane.rows, 512, [&](Range items) {
    HWY_DYNAMIC_DISPATCH(level_spectra)(cleaning, items);
  });
}

void CpuPulseKernels::subtract_common_mode(const Cleaning& cleaning) {
  run_step(pool_, cleaning, HWY_DYNAMIC_DISPATCH(subtract_mode), HWY_NAMESPACE::strips_in(cleaning), 1);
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
