// The CPU's loops for pipeline/pulse/cleaning/rows.hpp.
//
// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pulse/cleaning_rows.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <span>

#include "cpu/pulse/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {

// A tile is a square of this many spectra and channels. One side of bytes fills a cache line.
constexpr int kTile = 64;

// Interleaves the four quarters of a tile. That turns the bits of each sample's place left by two, so three
// such steps exchange the tile's rows and columns.
template <class Sample>
HWY_INLINE void interleave_quarters(const Sample* HWY_RESTRICT in, Sample* HWY_RESTRICT out) {
  namespace hn = hwy::HWY_NAMESPACE;
  constexpr Index kQuarter = Index{kTile} * kTile / 4;
  const hn::CappedTag<Sample, kTile> tag;
  for (Index i = 0; i < kQuarter; i += static_cast<Index>(hn::Lanes(tag))) {
    hn::StoreInterleaved4(hn::Load(tag, in + i), hn::Load(tag, in + kQuarter + i),
                          hn::Load(tag, in + 2 * kQuarter + i), hn::Load(tag, in + 3 * kQuarter + i), tag,
                          out + 4 * i);
  }
}

// Marks the padding that the probe of channels from `first` finds in the kTile spectra from `time`.
template <class Sample>
HWY_INLINE void mark_padding(const Cleaning& cleaning, Index beam, int first, int time) {
  const ChannelRows& rows = cleaning.rows;
  const Index base = beam * cleaning.cleaned.channels;
  const Sample* probe = rows.row<Sample>(base + first) + time;
  std::uint8_t flat[kTile];
  std::fill_n(flat, kTile, 1);
  for (Index channel = 1; channel < kPaddingProbe; ++channel) {
    const Sample* other = probe + channel * rows.pitch();
    for (int i = 0; i < kTile; ++i) flat[i] &= static_cast<std::uint8_t>(other[i] == probe[i]);
  }
  std::uint8_t any = 0;
  for (const std::uint8_t own : flat) any |= own;
  for (int start = time; any != 0 && start < time + kTile; start += kWordSpectra) {
    const Sample* values = rows.row<Sample>(base + first) + start;
    const auto spectra_where = [&](const auto& holds) {
      unsigned bits = 0;
      for (int i = 0; i < kWordSpectra; ++i) bits |= (holds(i) ? 1U : 0U) << i;
      return bits;
    };
    find_padding_across(
        cleaning.cleaned.channels, first,
        spectra_where([&](int i) { return static_cast<float>(values[i]) != rows.saturated; }),
        [&](int channel) {
          const Sample* other = rows.row<Sample>(base + channel) + start;
          return spectra_where([&](int i) { return other[i] == values[i]; });
        },
        [&](int channel, unsigned bits) { rows.missing_in(base + channel)[start / kWordSpectra] |= bits; });
  }
}

template <class Raw>
HWY_FLATTEN void gather_tiles(const Cleaning& cleaning, const RawChunk& raw, Index first_row) {
  using Sample = decltype(row_sample(Raw{}));
  const Index beam = first_row / cleaning.cleaned.chunk;
  const auto time = static_cast<int>(first_row % cleaning.cleaned.chunk);
  const int channels = cleaning.cleaned.channels;
  const ChannelRows& rows = cleaning.rows;
  const SpectrumRun spectra = raw.spectra[beam];
  int next = time + kTile;
  int ahead = 0;
  HWY_ALIGN_MAX Sample tile[kTile * kTile] = {};
  HWY_ALIGN_MAX Sample turned[kTile * kTile];
  for (int column = 0; column < channels; column += kTile) {
    const int size = std::min(kTile, channels - column);
    for (Index i = 0; i < kTile; ++i) {
      const Raw* HWY_RESTRICT samples = reinterpret_cast<const Raw*>(spectra[time + i]) + column;
      if (size == kTile) {
        for (int j = 0; j < kTile; ++j) tile[i * kTile + j] = row_sample(samples[j]);
      } else {
        for (int j = 0; j < size; ++j) tile[i * kTile + j] = row_sample(samples[j]);
      }
    }
    interleave_quarters(tile, turned);
    interleave_quarters(turned, tile);
    interleave_quarters(tile, turned);
    for (Index j = 0; j < size; ++j) {
      const Index channel = raw.reversed ? channels - 1 - column - j : column + j;
      Sample* out = rows.row<Sample>(beam * channels + channel) + time;
      memcpy(out, turned + j * kTile, kTile * sizeof(Sample));
      // The processor does not foresee these strides. So the next spectra are fetched here, in their order
      // in memory, and so is their place in the row.
      hwy::Prefetch(reinterpret_cast<const Raw*>(spectra[next]) + ahead);
      for (ahead += kTile; ahead >= channels; ahead -= channels) ++next;
      hwy::Prefetch(out + kTile);
    }
  }
  for (int first = 0; first + kPaddingProbe <= channels; first += kPaddingProbe)
    mark_padding<Sample>(cleaning, beam, first, time);
}

// Copies kTile spectra into the rows, and marks their padding.
void gather_spectra(const Cleaning& cleaning, const RawChunk& raw, Index first_row) {
  with_sample_type(raw.type, [&](auto zero) { gather_tiles<decltype(zero)>(cleaning, raw, first_row); });
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {

HWY_EXPORT(gather_spectra);

void CpuPulseKernels::gather_rows(const Cleaning& cleaning, const RawChunk& raw) {
  const ChannelRows& rows = cleaning.rows;
  pool_.for_each(cleaning.channel_count(), kGrain / rows.words(), [&](Index item) {
    std::fill_n(rows.missing_in(item), rows.words(),
                raw.masked[item % cleaning.cleaned.channels] != 0 ? ~0U : 0U);
  });
  constexpr Index kTile = HWY_NAMESPACE::kTile;
  pool_.for_each(cleaning.spectrum_count() / kTile, 2, [&](Index tile) {
    HWY_DYNAMIC_DISPATCH(gather_spectra)(cleaning, raw, tile * kTile);
  });
}

void CpuPulseKernels::mark_missing(const Cleaning& cleaning, const SampleBox* boxes, Index count) {
  for (const SampleBox& box : std::span(boxes, count)) {
    const Range channels = box.region().channels;
    const IntRange words = box.times().blocks(kWordSpectra);
    for (Index channel = channels.begin; channel < channels.end; ++channel) {
      std::uint32_t* missing =
          cleaning.rows.missing_in(Index{box.beam} * cleaning.cleaned.channels + channel);
      for (int word = words.begin; word < words.end; ++word) missing[word] |= bits_of(box.times(), word);
    }
  }
}

}  // namespace beamsift::cpu
#endif
