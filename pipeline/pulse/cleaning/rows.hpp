#pragma once

// The first step of cleaning. It copies a chunk's raw samples so that each channel's lie together, as every
// later step reads them, and marks the samples that are missing or are padding (see kPaddingRun).

#include <cstdint>

#include "pipeline/buffer/spectrum_run.hpp"
#include "pipeline/samples/plane.hpp"

namespace beamsift {

// Some samples of one beam's chunk.
struct SampleBox {
  int beam;
  int first_channel;
  int channels;
  int first_spectrum;
  int spectra;

  BEAMSIFT_KERNEL static SampleBox of(int beam, Region region) {
    return {beam, static_cast<int>(region.channels.begin), static_cast<int>(region.channels.size()),
            static_cast<int>(region.spectra.begin), static_cast<int>(region.spectra.size())};
  }
  BEAMSIFT_KERNEL IntRange times() const { return IntRange{0, spectra}.shifted(first_spectrum); }
  BEAMSIFT_KERNEL Region region() const {
    return {Range{0, spectra}.shifted(first_spectrum), Range{0, channels}.shifted(first_channel)};
  }
};

// One chunk of a group of beams, as it was read.
struct RawChunk {
  const SpectrumRun* spectra;  // [beam]
  SampleType type;
  bool reversed;               // the raw samples are by falling frequency
  const std::uint8_t* masked;  // [channel], by rising frequency: 1 if it is left out, and otherwise 0
};

// A raw sample as ChannelRows holds it. Signed bytes are raised by 128, which only moves their baseline.
BEAMSIFT_KERNEL inline std::uint8_t row_sample(std::uint8_t raw) { return raw; }
BEAMSIFT_KERNEL inline std::uint8_t row_sample(std::int8_t raw) {
  return static_cast<std::uint8_t>(raw + 128);
}
BEAMSIFT_KERNEL inline float row_sample(std::uint16_t raw) { return raw; }
BEAMSIFT_KERNEL inline float row_sample(std::int16_t raw) { return raw; }
// Adding 0 turns -0 into 0, so that equal samples have equal bits.
BEAMSIFT_KERNEL inline float row_sample(float raw) { return finite_or_missing(raw) + 0.0F; }

// The spectra that one word of ChannelRows::missing stands for.
constexpr int kWordSpectra = 32;

// The bits of word number `word` that stand for those spectra.
BEAMSIFT_KERNEL inline std::uint32_t bits_of(IntRange spectra, int word) {
  const IntRange own = spectra.shifted(-word * kWordSpectra).within({0, kWordSpectra});
  return own.empty() ? 0 : ~std::uint32_t{0} >> (kWordSpectra - own.size()) << own.begin;
}

// The samples of a RawChunk as [beam][channel][time], by rising frequency. They are bytes if the raw samples
// are, and otherwise floats. A sample is missing if it is NaN, or if its bit of `missing` is set. An `item`
// is one channel of one beam.
struct ChannelRows {
  void* samples;
  std::uint32_t* missing;  // [beam][channel][word]; the lowest bit is the earliest
  bool bytes;
  int chunk;
  float saturated;  // the highest value that a sample can take here; NaN if there is none

  // The samples from one row to the next. If that were a power of two, the same spectrum of all the rows
  // would compete for the same few sets of a CPU's cache.
  BEAMSIFT_KERNEL Index pitch() const { return chunk + 128; }
  BEAMSIFT_KERNEL int words() const { return chunk / kWordSpectra; }

  template <class Sample>
  BEAMSIFT_KERNEL Sample* row(Index item) const {
    return static_cast<Sample*>(samples) + item * pitch();
  }
  BEAMSIFT_KERNEL std::uint32_t* missing_in(Index item) const { return missing + item * words(); }
  // The bits of the spectra from `time` to the end of its word, the first of them lowest.
  BEAMSIFT_KERNEL std::uint32_t missing_from(Index item, unsigned time) const {
    return missing_in(item)[time / kWordSpectra] >> time % kWordSpectra;
  }

  // Calls `visit` with a zero of the samples' type.
  template <class Visitor>
  void with_type(const Visitor& visit) const {
    bytes ? visit(std::uint8_t{}) : visit(float{});
  }
};

// Finds padding that runs across the band, in several spectra at once, with one bit for each. The probe is
// the kPaddingProbe channels from `first`, and `spectra` are those in which its first sample is not
// saturated. equal(channel) must give the spectra in which that channel's sample equals that first one.
// Calls mark(channel, spectra) for the probe's samples that lie in a run of padding, and for the run's
// samples within one probe on either side. Probes may run in any order, or at once.
template <class Equal, class Mark>
BEAMSIFT_KERNEL inline void find_padding_across(int channels, int first, unsigned spectra, const Equal& equal,
                                                const Mark& mark) {
  const int last = first + kPaddingProbe - 1;
  for (int channel = first + 1; channel <= last && spectra != 0; ++channel) spectra &= equal(channel);
  if (spectra == 0) return;
  // The spectra in which the run goes on for at least so many channels beyond the probe.
  constexpr int kBeyond = kPaddingRun - kPaddingProbe;
  unsigned below[kBeyond + 1];
  unsigned above[kBeyond + 1];
  below[0] = above[0] = spectra;
  for (int i = 1; i <= kBeyond; ++i) {
    below[i] = below[i - 1] != 0 && first - i >= 0 ? below[i - 1] & equal(first - i) : 0;
    above[i] = above[i - 1] != 0 && last + i < channels ? above[i - 1] & equal(last + i) : 0;
  }
  unsigned padded = 0;
  for (int i = 0; i <= kBeyond; ++i) padded |= below[i] & above[kBeyond - i];
  for (int channel = first; channel <= last && padded != 0; ++channel) mark(channel, padded);
  for (int i = 1; i <= kBeyond; ++i) {
    if ((padded & below[i]) != 0) mark(first - i, padded & below[i]);
    if ((padded & above[i]) != 0) mark(last + i, padded & above[i]);
  }
}

// Marks the runs of kPaddingRun or more equal samples in one channel as missing. It is slow, so a back end
// runs it only on a channel in which some probe of kPaddingProbe spectra may be flat.
template <class Sample>
BEAMSIFT_KERNEL inline void blank_runs(const ChannelRows& rows, Index item) {
  const Sample* row = rows.row<Sample>(item);
  for (int first = 0; first < rows.chunk; first += kPaddingProbe) {
    const Sample value = row[first];
    if (static_cast<float>(value) == rows.saturated) continue;
    const auto continues = [&](int time) {
      return row[time] == value && (rows.missing_from(item, time) & 1) == 0;
    };
    int end = first;
    while (end < rows.chunk && continues(end)) ++end;
    if (end - first < kPaddingProbe) continue;
    int begin = first;
    while (begin > 0 && continues(begin - 1)) --begin;
    for (int word = begin / kWordSpectra; end - begin >= kPaddingRun && word * kWordSpectra < end; ++word)
      rows.missing_in(item)[word] |= bits_of({begin, end}, word);
  }
}

}  // namespace beamsift
