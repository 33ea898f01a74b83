// The GPU's kernels for pipeline/pulse/cleaning/rows.hpp.

#include "gpu/pulse/cleaning.cuh"
#include "gpu/pulse/kernels.hpp"

namespace beamsift::gpu {
namespace {

// A block turns a tile of this many spectra from [spectrum][channel] to [channel][spectrum], through shared
// memory, so that both its reads and its writes are contiguous. Each warp reads kGatheredByWarp of them.
constexpr int kGatheredSpectra = 128;
constexpr int kGatheredByWarp = kGatheredSpectra / kBlockWarps;

// The raw channels that a lane reads, which make one word of ChannelRows' samples.
template <class Raw>
constexpr int kGatheredByLane = sizeof(Raw) == 1 ? 4 : 1;

// Reads a lane's word of samples, from `column` on, in each of the warp's spectra, from `time` on.
template <class Raw>
__device__ void read_raw_words(SpectrumRun spectra, int time, int column, int channels,
                               unsigned (&words)[kGatheredByWarp]) {
  const Raw* samples[kGatheredByWarp];
  std::uintptr_t addresses = 0;
#pragma unroll
  for (int i = 0; i < kGatheredByWarp; ++i) {
    samples[i] = reinterpret_cast<const Raw*>(spectra[time + i]) + column;
    addresses |= reinterpret_cast<std::uintptr_t>(samples[i]);
  }
  if constexpr (sizeof(Raw) > 1) {
#pragma unroll
    for (int i = 0; i < kGatheredByWarp; ++i) words[i] = __float_as_uint(row_sample(*samples[i]));
  } else if (addresses % 4 == 0 && column + 4 <= channels) {
    const unsigned raise = row_sample(Raw{0}) * 0x01010101U;
#pragma unroll
    for (int i = 0; i < kGatheredByWarp; ++i)
      words[i] = *reinterpret_cast<const unsigned*>(samples[i]) ^ raise;
  } else {
#pragma unroll
    for (int i = 0; i < kGatheredByWarp; ++i) {
      words[i] = 0;
#pragma unroll
      for (int j = 0; j < 4; ++j)
        words[i] |= (column + j < channels ? row_sample(samples[i][j]) : 0U) << 8 * j;
    }
  }
}

// Byte `byte` of each of four words, as one word.
__device__ unsigned bytes_across(const unsigned* words, int byte) {
  const unsigned pair = 0x40 + 0x11 * byte;
  return __byte_perm(__byte_perm(words[0], words[1], pair), __byte_perm(words[2], words[3], pair), 0x5410);
}

// The blocks are numbered [beam][tile of spectra][tile of channels]. Row 32 j + l of `staged` is the j-th
// channel of lane l. The rows have one spare piece, so that the lanes write to different banks.
template <class Raw>
__global__ void gather_rows_kernel(Cleaning cleaning, RawChunk raw, int tiles_across) {
  using Sample = decltype(row_sample(Raw{}));
  constexpr int kOwn = kGatheredByLane<Raw>;
  constexpr int kPieces = kGatheredSpectra * sizeof(Sample) / sizeof(uint4);
  __shared__ uint4 staged[kOwn * kWarpThreads][kPieces + 1];
  const int channels = cleaning.cleaned.channels;
  const int first_row = static_cast<int>(blockIdx.x) / tiles_across * kGatheredSpectra;
  const int beam = first_row / cleaning.cleaned.chunk;
  const int time = first_row % cleaning.cleaned.chunk;
  const int first_column = static_cast<int>(blockIdx.x) % tiles_across * kOwn * kWarpThreads;
  const int warp = static_cast<int>(threadIdx.x) / kWarpThreads;

  if (const int column = first_column + kOwn * lane_index(); column < channels) {
    unsigned words[kGatheredByWarp];
    read_raw_words<Raw>(raw.spectra[beam], time + warp * kGatheredByWarp, column, channels, words);
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      if constexpr (kOwn == 4) {
        staged[j * kWarpThreads + lane_index()][warp] = {bytes_across(words, j), bytes_across(words + 4, j),
                                                         bytes_across(words + 8, j),
                                                         bytes_across(words + 12, j)};
      } else {
        const unsigned* four = words + Index{4} * j;
        staged[lane_index()][4 * warp + j] = {four[0], four[1], four[2], four[3]};
      }
    }
  }
  __syncthreads();
  const Index first_item = Index{beam} * channels;
#pragma unroll
  for (int step = 0; step < kOwn * kWarpThreads * kPieces; step += kBlockThreads) {
    const int place = (step + static_cast<int>(threadIdx.x)) / kPieces;
    const int piece = static_cast<int>(threadIdx.x) % kPieces;
    const int column = first_column + place;
    if (column >= channels) break;
    Sample* row = cleaning.rows.row<Sample>(first_item + (raw.reversed ? channels - 1 - column : column));
    reinterpret_cast<uint4*>(row + time)[piece] = staged[place % kOwn * kWarpThreads + place / kOwn][piece];
  }
}

// Each thread starts four words of `missing`, of which a channel has 2^shift times as many.
__global__ void masked_rows_kernel(Cleaning cleaning, const std::uint8_t* masked, int shift) {
  const Index item = thread_index() >> shift;
  if (item >= cleaning.channel_count()) return;
  const unsigned bits = masked[static_cast<int>(item) % cleaning.cleaned.channels] != 0 ? ~0U : 0U;
  reinterpret_cast<uint4*>(cleaning.rows.missing)[thread_index()] = {bits, bits, bits, bits};
}

// Each thread tests one probe of channels in this many spectra. The threads are numbered [beam][probe][time],
// and a probe has 2^shift of them.
constexpr int kProbedSpectra = 16;

template <class Sample>
__global__ void padding_across_kernel(Cleaning cleaning, int probes, int shift) {
  using Piece = RowPiece<Sample, kProbedSpectra>;
  const ChannelRows& rows = cleaning.rows;
  const Index probe = thread_index() >> shift;
  if (probe >= Index{cleaning.cleaned.beams} * probes) return;
  const auto time = static_cast<int>(thread_index() - (probe << shift)) * kProbedSpectra;
  const Index base = Index{static_cast<int>(probe) / probes} * cleaning.cleaned.channels;
  const int first = static_cast<int>(probe) % probes * kPaddingProbe;
  const Piece values = Piece::at(rows, base + first, time);
  const auto equal = [&](int channel) {
    const Piece other = Piece::at(rows, base + channel, time);
    unsigned bits = 0;
#pragma unroll
    for (int i = 0; i < kProbedSpectra; ++i) bits |= other[i] == values[i] ? 1U << i : 0;
    return bits;
  };
  // Noise seldom passes these three tests, whose loads overlap.
  unsigned spectra = equal(first + 1) & equal(first + 2) & equal(first + 3);
  if (spectra == 0) return;
#pragma unroll
  for (int i = 0; i < kProbedSpectra; ++i) spectra &= values[i] == rows.saturated ? ~(1U << i) : ~0U;
  find_padding_across(cleaning.cleaned.channels, first, spectra, equal, [&](int channel, unsigned bits) {
    atomicOr(rows.missing_in(base + channel) + time / kWordSpectra, bits << time % kWordSpectra);
  });
}

// Each block marks one box. Its threads take the box's words in turn, by channel and then by time.
__global__ void mark_missing_kernel(Cleaning cleaning, const SampleBox* boxes) {
  const SampleBox box = boxes[blockIdx.x];
  const IntRange spectra = box.times();
  const IntRange words = spectra.blocks(kWordSpectra);
  const Index first_item = Index{box.beam} * cleaning.cleaned.channels + box.first_channel;
  for (Index i = threadIdx.x; i < Index{box.channels} * words.size(); i += blockDim.x) {
    const int word = words.begin + static_cast<int>(i % words.size());
    atomicOr(cleaning.rows.missing_in(first_item + i / words.size()) + word, bits_of(spectra, word));
  }
}

// How many times `from` must be doubled to reach `to`. A kernel shifts much faster than it divides.
int doublings(int from, int to) {
  int count = 0;
  while (from << count < to) ++count;
  return count;
}

}  // namespace

void GpuPulseKernels::gather_rows(const Cleaning& cleaning, const RawChunk& raw) {
  const ChannelRows& rows = cleaning.rows;
  with_sample_type(raw.type, [&](auto zero) {
    using Raw = decltype(zero);
    const auto across =
        static_cast<int>(ceil_div(cleaning.cleaned.channels, kGatheredByLane<Raw> * kWarpThreads));
    launch(target_, Blocks{cleaning.spectrum_count() / kGatheredSpectra * across}, gather_rows_kernel<Raw>,
           cleaning, raw, across);
  });
  const int shift = doublings(4, rows.words());
  launch(target_, cleaning.channel_count() << shift, masked_rows_kernel, cleaning, raw.masked, shift);
  const int probes = cleaning.cleaned.channels / kPaddingProbe;
  rows.with_type([&](auto zero) {
    launch(target_, cleaning.spectrum_count() / kProbedSpectra * probes,
           padding_across_kernel<decltype(zero)>, cleaning, probes, doublings(kProbedSpectra, rows.chunk));
  });
}

void GpuPulseKernels::mark_missing(const Cleaning& cleaning, const SampleBox* boxes, Index count) {
  launch(target_, Blocks{count}, mark_missing_kernel, cleaning, boxes);
}

}  // namespace beamsift::gpu
