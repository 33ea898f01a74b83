// The CPU's loops that measure and scale the channels, for pipeline/pulse/cleaning/.
//
// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pulse/cleaning.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <array>
#include <atomic>
#include <vector>

#include "cpu/pulse/kernels.hpp"
#include "cpu/pulse/lone_thread.hpp"
#include "pipeline/pulse/cleaning/common_mode.hpp"
#include "pipeline/pulse/cleaning/spectra.hpp"
#include "pipeline/pulse/cleaning/swells.hpp"

// A SIMD lane holds one spectrum. Where the loops are plain, the compiler vectorises them.
HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
// No slice is shorter than such a vector.
using Floats = hn::CappedTag<float, 16>;

// A strip is the consecutive spectra that are scaled together. It is short enough for its arrays to stay in
// the first-level cache, and no chunk is shorter.
constexpr int kStrip = 512;

// The processor fetches ahead only along a row, so this starts on some spectra of a later one.
HWY_INLINE void prefetch_row(const Cleaning& cleaning, Index item, Range times) {
  constexpr Index kLine = 64;
  if (item >= cleaning.channel_count()) return;
  const Index size = cleaning.rows.bytes ? 1 : sizeof(float);
  const auto* row =
      static_cast<const std::byte*>(cleaning.rows.samples) + item * cleaning.rows.pitch() * size;
  for (Index byte = times.begin * size; byte < times.end * size; byte += kLine) hwy::Prefetch(row + byte);
  hwy::Prefetch(cleaning.rows.missing_in(item) + times.begin / kWordSpectra);
}

// Writes some whole words of a channel's samples as floats, with NaN for those that are missing. Returns
// whether there may be any such.
HWY_INLINE bool read_row(const ChannelRows& rows, Index item, int first, int count, float* HWY_RESTRICT out) {
  if (rows.bytes) {
    std::copy_n(rows.row<std::uint8_t>(item) + first, count, out);
  } else {
    std::copy_n(rows.row<float>(item) + first, count, out);
  }
  const std::uint32_t* words = rows.missing_in(item) + first / kWordSpectra;
  std::uint32_t any = 0;
  for (int word = 0; word < count / kWordSpectra; ++word) any |= words[word];
  for (int word = 0; any != 0 && word < count / kWordSpectra; ++word, out += kWordSpectra) {
    const std::uint32_t bits = words[word];
    for (int i = 0; i < kWordSpectra; ++i) out[i] = (bits >> i & 1) != 0 ? NAN : out[i];
  }
  return any != 0 || !rows.bytes;
}

// Whether the two halves of some probe of a channel are the same, as they are in padding.
template <class Sample>
HWY_INLINE bool may_have_runs(const ChannelRows& rows, Index item) {
  constexpr int kHalf = kPaddingProbe / 2;
  const Sample* row = rows.row<Sample>(item);
  int same = 0;
  for (int first = 0; first < rows.chunk; first += kPaddingProbe) {
    std::array<std::uint64_t, sizeof(Sample)> halves[2];
    memcpy(halves[0].data(), row + first, kHalf * sizeof(Sample));
    memcpy(halves[1].data(), row + first + kHalf, kHalf * sizeof(Sample));
    same |= static_cast<int>(halves[0][0] == halves[1][0]) &
            static_cast<int>(halves[0].back() == halves[1].back());
  }
  return same != 0;
}

HWY_INLINE float total_of(hn::Vec<Floats> values) { return hn::GetLane(hn::SumOfLanes(Floats(), values)); }

// The SliceSums of the samples under `limit`. If they are `Whole`, all are known to be.
template <bool Whole>
HWY_INLINE SliceSums sum_slice(const float* samples, int length, float limit) {
  const Floats floats;
  const float* pivot =
      Whole ? samples : std::find_if(samples, samples + length, [&](float x) { return x < limit; });
  if (pivot == samples + length) return {};
  auto sums = hn::Zero(floats);
  auto squares = sums;
  auto counts = sums;
  auto lowest = sums;
  auto highest = sums;
  for (int i = 0; i < length; i += static_cast<int>(hn::Lanes(floats))) {
    const auto own = hn::LoadU(floats, samples + i);
    auto distances = hn::Sub(own, hn::Set(floats, *pivot));
    if constexpr (!Whole) {
      const auto present = hn::Lt(own, hn::Set(floats, limit));
      distances = hn::IfThenElseZero(present, distances);
      counts = hn::Add(counts, hn::IfThenElseZero(present, hn::Set(floats, 1)));
    }
    sums = hn::Add(sums, distances);
    squares = hn::MulAdd(distances, distances, squares);
    lowest = hn::Min(lowest, distances);
    highest = hn::Max(highest, distances);
  }
  return {*pivot,
          total_of(sums),
          total_of(squares),
          Whole ? static_cast<float>(length) : total_of(counts),
          hn::GetLane(hn::MinOfLanes(floats, lowest)),
          hn::GetLane(hn::MaxOfLanes(floats, highest))};
}

// ModeSums::add() for each sample of a slice, less `start`.
HWY_INLINE ModeSums sum_mode(const float* samples, const float* modes, int length, float start) {
  const Floats floats;
  auto counts = hn::Zero(floats);
  auto levels = counts;
  auto sums = counts;
  auto squares = counts;
  auto products = counts;
  for (int i = 0; i < length; i += static_cast<int>(hn::Lanes(floats))) {
    auto own = hn::Sub(hn::LoadU(floats, samples + i), hn::Set(floats, start));
    auto mode = hn::LoadU(floats, modes + i);
    const auto absent = hn::IsNaN(hn::Add(own, mode));
    own = hn::IfThenZeroElse(absent, own);
    mode = hn::IfThenZeroElse(absent, mode);
    counts = hn::Add(counts, hn::IfThenZeroElse(absent, hn::Set(floats, 1)));
    levels = hn::Add(levels, mode);
    sums = hn::Add(sums, own);
    squares = hn::MulAdd(mode, mode, squares);
    products = hn::MulAdd(mode, own, products);
  }
  return {total_of(counts), total_of(levels), total_of(sums), total_of(squares), total_of(products)};
}

// Fits the common mode to a channel's samples, and subtracts it from them.
HWY_INLINE void fit_mode(const Cleaning& cleaning, Index beam, Index channel, float* HWY_RESTRICT samples) {
  const int length = cleaning.slice_spectra();
  const float* modes = cleaning.modes + beam * cleaning.cleaned.chunk;
  ChannelScale& scale = cleaning.scales[beam * cleaning.cleaned.channels + channel];
  ModeParts fit;
  for (int slice = 0, time = 0; slice < kSlices; ++slice, time += length)
    fit.add(mode_parts(cleaning, beam, channel, slice,
                       sum_mode(samples + time, modes + time, length, scale.start)));
  const float multiple = scale.multiple = fit.multiple();
  for (int time = 0; time < length * kSlices; ++time) samples[time] -= multiple * modes[time];
}

// Measures the slices of some channels, and follows each from them.
HWY_FLATTEN void follow_channels(const Cleaning& cleaning, Range items) {
  const ChannelRows& rows = cleaning.rows;
  const int length = cleaning.slice_spectra();
  std::vector<float> samples(rows.chunk);
  for (Index item = items.begin; item < items.end; ++item) {
    const Index beam = item / cleaning.cleaned.channels;
    const Index channel = item % cleaning.cleaned.channels;
    if (cleaning.keeps_slices(beam)) continue;
    if (!cleaning.again) {
      rows.with_type([&](auto zero) {
        if (may_have_runs<decltype(zero)>(rows, item)) blank_runs<decltype(zero)>(rows, item);
      });
    }
    const bool holes = read_row(rows, item, 0, rows.chunk, samples.data());
    if (cleaning.again) fit_mode(cleaning, beam, channel, samples.data());
    for (int slice = 0, time = 0; slice < kSlices; ++slice, time += length) {
      prefetch_row(cleaning, item + 1, {time, time + length});
      const auto sums_below = [&](float limit) { return sum_slice<false>(&samples[time], length, limit); };
      const SliceSums sums = holes ? sums_below(INFINITY) : sum_slice<true>(&samples[time], length, INFINITY);
      cleaning.slices[cleaning.slice_place(beam, slice, channel)] = sums.finish(sums_below);
    }
  }
  for (Index item = items.begin; item < items.end; ++item) follow_channel(cleaning, item);
}

HWY_FLATTEN void follow_swells(const Cleaning& cleaning, Range items) {
  for (Index item = items.begin; item < items.end; ++item) follow_swell(cleaning, item);
}

// Scales the channels of one strip of one beam, one channel at a time.
class StripScaler {
 public:
  // `strip` counts the strips of all beams.
  StripScaler(const Cleaning& cleaning, Index strip)
      : beam(strip * kStrip / cleaning.cleaned.chunk),
        time(static_cast<int>(strip * kStrip % cleaning.cleaned.chunk)),
        cleaning_(cleaning) {
    for (int i = 0; cleaning.has_mode(beam) && i < kStrip; ++i)
      modes_[i] = cleaning.modes[strip * kStrip + i];
  }

  // The channel's samples in standard deviations, until the next call.
  HWY_INLINE const float* sigmas(Index channel) {
    constexpr Index kRowsAhead = 4;
    const Index item = beam * cleaning_.cleaned.channels + channel;
    prefetch_row(cleaning_, item + kRowsAhead, {time, time + kStrip});
    read_row(cleaning_.rows, item, time, kStrip, sigmas_);
    const ChannelScale scale = cleaning_.scales[item];
    const int length = cleaning_.slice_spectra();
    // Only a swelling channel needs a scale for each slice.
    const int run = std::isnan(scale.slope) ? std::min(length, kStrip) : kStrip;
    for (int first = 0; first < kStrip; first += run) {
      const ChannelScale own =
          cleaning_.scale_from(scale, beam, channel, (time + first) / length, time + first);
      for (int i = 0; i < run; ++i) sigmas_[first + i] = own.apply(sigmas_[first + i], i, modes_[first + i]);
    }
    return sigmas_;
  }

  const Index beam;
  const int time;  // its first spectrum

 private:
  const Cleaning& cleaning_;
  HWY_ALIGN_MAX float modes_[kStrip] = {};
  HWY_ALIGN_MAX float sigmas_[kStrip];
};

// Writes the sums of one eighth in one strip. The items are numbered [strip][eighth].
HWY_FLATTEN void sum_eighth(const Cleaning& cleaning, Index item) {
  const Index eighth = item % kEighths;
  StripScaler strip(cleaning, item / kEighths);
  if (cleaning.skips(strip.beam)) return;
  HWY_ALIGN_MAX float sums[kStrip] = {};
  HWY_ALIGN_MAX float counts[kStrip] = {};
  HWY_ALIGN_MAX float lows[kStrip] = {};
  const Range channels =
      channels_of_groups(cleaning.cleaned.channels, Range{eighth, eighth + 1}.scaled(kEighthGroups));
  for (Index channel = channels.begin; channel < channels.end; ++channel) {
    const float* sigmas = strip.sigmas(channel);
    for (int i = 0; i < kStrip; ++i) {
      const float low = lesser(sigmas[i], 0);
      sums[i] += std::isnan(sigmas[i]) ? 0 : sigmas[i];
      counts[i] += std::isnan(sigmas[i]) ? 0.0F : 1.0F;
      lows[i] += low * low;
    }
  }
  EighthSum* out = cleaning.eighth(strip.beam, eighth) + strip.time;
  for (int i = 0; i < kStrip; ++i) out[i] = {sums[i], counts[i], lows[i]};
}

HWY_FLATTEN void level_spectra(const Cleaning& cleaning, Range items) {
  for (Index item = items.begin; item < items.end; ++item) level_spectrum(cleaning, item);
}

HWY_FLATTEN void judge_common_mode(const Cleaning& cleaning, const CommonModeRoom& room, Index beam) {
  LoneThread team;
  CommonModeJudge(cleaning, room, beam, team).run();
}

HWY_FLATTEN void tally_spectra(const Cleaning& cleaning, Range items) {
  for (Index item = items.begin; item < items.end; ++item) tally_spectrum(cleaning, item);
}

// Writes to_history() of each weighted sample of a strip, and adds those that are present to the sums.
HWY_INLINE void store_strip(const float* sigmas, const float* weights, std::int16_t* out, int* sums,
                            int* counts) {
  const Floats floats;
  const hn::Rebind<int, Floats> ints;
  const hn::Rebind<std::int16_t, Floats> shorts;
  for (int i = 0; i < kStrip; i += static_cast<int>(hn::Lanes(floats))) {
    const auto scaled = hn::Mul(hn::Mul(hn::Load(floats, sigmas + i), hn::Load(floats, weights + i)),
                                hn::Set(floats, kHistorySigma));
    const auto absent = hn::IsNaN(scaled);
    const auto bounded =
        hn::Min(hn::Max(scaled, hn::Set(floats, -kHistoryLimit)), hn::Set(floats, kHistoryLimit));
    const auto samples = hn::NearestInt(hn::IfThenElse(absent, hn::Set(floats, kAbsent), bounded));
    hn::StoreU(hn::DemoteTo(shorts, samples), shorts, out + i);
    const auto present = hn::RebindMask(ints, hn::Not(absent));
    hn::Store(hn::Add(hn::Load(ints, sums + i), hn::IfThenElseZero(present, samples)), ints, sums + i);
    hn::Store(hn::Add(hn::Load(ints, counts + i), hn::IfThenElseZero(present, hn::Set(ints, 1))), ints,
              counts + i);
  }
}

// Writes the cleaned samples of one quarter of one strip, and the sums and spikes of its groups. The items
// are numbered [strip][quarter].
HWY_FLATTEN void store_quarter(const Cleaning& cleaning, Index item) {
  constexpr int kQuarterGroups = kGroups / kQuarters;
  const Index quarter = item % kQuarters;
  const Index first_row = item / kQuarters * kStrip;
  StripScaler strip(cleaning, item / kQuarters);
  HWY_ALIGN_MAX float weights[kStrip];
  for (int i = 0; i < kStrip; ++i) weights[i] = cleaning.weights[(first_row + i) * kQuarters + quarter];
  for (Index group = quarter * kQuarterGroups; group < (quarter + 1) * kQuarterGroups; ++group) {
    HWY_ALIGN_MAX int sums[kStrip] = {};
    HWY_ALIGN_MAX int counts[kStrip] = {};
    HWY_ALIGN_MAX int highest[kStrip] = {};  // of the cells' sums
    for (const Index half : {2 * group, 2 * group + 1}) {
      const Range channels = cleaning.half_group(half);
      HWY_ALIGN_MAX int before[kStrip];  // the sums before the present cell
      std::copy_n(sums, kStrip, before);
      for (Index channel = channels.begin, lacking = cleaning.spike_test.channels; channel < channels.end;
           ++channel) {
        const float* sigmas = strip.sigmas(channel);
        std::int16_t* HWY_RESTRICT out = cleaning.cleaned.row(strip.beam, channel) + strip.time;
        const Index later = std::min<Index>(channel + 2, cleaning.cleaned.channels - 1);
        for (int i = 0; i < kStrip; i += 32)
          hwy::Prefetch(cleaning.cleaned.row(strip.beam, later) + strip.time + i);
        store_strip(sigmas, weights, out, sums, counts);
        if (--lacking > 0) continue;
        lacking = cleaning.spike_test.channels;
        for (int i = 0; i < kStrip; ++i) {
          highest[i] = std::max(highest[i], sums[i] - before[i]);
          before[i] = sums[i];
        }
      }
    }
    for (int i = 0; i < kStrip; ++i) {
      if (highest[i] > cleaning.spike_test.limit)
        std::atomic_ref(cleaning.spikes[first_row + i]).fetch_or(1U << group);
    }
    GroupSum* out = cleaning.groups + first_row * kGroups + group;
    for (Index i = 0; i < kStrip; ++i)
      out[i * kGroups] = {static_cast<float>(sums[i]) / kHistorySigma, static_cast<float>(counts[i])};
  }
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {

HWY_EXPORT(follow_channels);
HWY_EXPORT(follow_swells);
HWY_EXPORT(sum_eighth);
HWY_EXPORT(level_spectra);
HWY_EXPORT(judge_common_mode);
HWY_EXPORT(tally_spectra);
HWY_EXPORT(store_quarter);

void CpuPulseKernels::measure_channels(const Cleaning& cleaning) {
  constexpr Index kStrip = HWY_NAMESPACE::kStrip;
  constexpr Index kChannelGrain = 32;
  const Index channels = cleaning.channel_count();
  pool_.for_ranges(channels, kChannelGrain, [&](Range items) {
    HWY_DYNAMIC_DISPATCH(follow_channels)(cleaning, items);
  });
  pool_.for_each(channels, kGrain, [&](Index item) { flag_channel(cleaning, item); });
  pool_.for_ranges(cleaning.again ? channels : 0, kChannelGrain, [&](Range items) {
    HWY_DYNAMIC_DISPATCH(follow_swells)(cleaning, items);
  });
  pool_.for_each(cleaning.spectrum_count() / kStrip * kEighths, 1, [&](Index item) {
    HWY_DYNAMIC_DISPATCH(sum_eighth)(cleaning, item);
  });
  pool_.for_ranges(cleaning.again ? 0 : cleaning.spectrum_count(), kStrip, [&](Range items) {
    HWY_DYNAMIC_DISPATCH(level_spectra)(cleaning, items);
  });
}

void CpuPulseKernels::judge_common_modes(const Cleaning& cleaning, const CommonModeRoom& room) {
  pool_.for_each(cleaning.cleaned.beams, 1, [&](Index beam) {
    HWY_DYNAMIC_DISPATCH(judge_common_mode)(cleaning, room, beam);
  });
}

void CpuPulseKernels::store_chunk(const Cleaning& cleaning) {
  constexpr Index kStrip = HWY_NAMESPACE::kStrip;
  pool_.for_ranges(cleaning.spectrum_count(), kStrip, [&](Range items) {
    HWY_DYNAMIC_DISPATCH(tally_spectra)(cleaning, items);
  });
  pool_.for_each(cleaning.spectrum_count() / kStrip * kQuarters, 1, [&](Index item) {
    HWY_DYNAMIC_DISPATCH(store_quarter)(cleaning, item);
  });
}

}  // namespace beamsift::cpu
#endif
