// The GPU's kernels for pipeline/pulse/first_pass/downsampling.hpp.

#include <type_traits>

#include "gpu/device/launch.cuh"
#include "gpu/pulse/kernels.hpp"
#include "gpu/pulse/packed.cuh"

namespace beamsift::gpu {
namespace {

// A lane takes this many consecutive samples through kLevelsAtOnce levels, in its registers.
constexpr int kLevelsAtOnce = 4;
constexpr int kLaneSamples = 1 << kLevelsAtOnce;
static_assert(kLaneSamples >= 2 * ChunkDownsampling::kScratchShare && kLaneSamples == SumRing::kUnit);

// The codes of the samples within 8 deviations are looked up, which takes a quarter of the instructions. A
// lane holds its samples with this added.
constexpr int kTableReach = 8 * kHistorySigma;

// Where the chunk goes on one level, in the first channel of a beam.
struct alignas(16) LevelTarget {
  SumRing boxcars;
  int boxcar_place;
  int history_pitch;
  Index history_start;
};

struct DownsamplingTables {
  std::uint8_t codes[2 * kTableReach + 1];  // the last is for an absent sample
  LevelTarget levels[kWarpThreads];
};

// `Count` bytes that are stored at once.
template <int Count>
using Bytes = Packed < std::conditional_t<Count<4, std::uint16_t, Word>, (Count + 3) / 4>;

// Gathers byte_of(i), for each i below `Count`.
template <int Count, class ByteOf>
__device__ Bytes<Count> bytes_of(const ByteOf& byte_of) {
  Bytes<Count> bytes{};
#pragma unroll
  for (int i = 0; i < Count; ++i)
    bytes.values[i / 4] += Word{static_cast<std::uint8_t>(byte_of(i))} << i % 4 * 8;
  return bytes;
}

// The work of `lanes` neighbouring lanes on kLevelsAtOnce levels of one channel, from `first_level`. Each has
// a piece of the chunk at a time. A whole warp must call write() together. `Plain` says whether the history
// has levels.
template <bool Plain>
struct LevelWriter {
  const DownsamplingTables& tables;
  Code* history;  // these two are the beam's
  SumCode* rings;
  int channel;
  int first_level;
  int levels;  // that are left
  int lanes;
  bool writes;                  // if not, the lanes only repeat the work of others
  Word carries[kLevelsAtOnce];  // BoxcarCarries, which count only in the last of the lanes

  __device__ bool is_last() const { return ((lane_index() + 1) & (lanes - 1)) == 0; }

  // Writes the chunk's `piece`-th `Count` samples, and goes on to the coarser levels. Returns the one sample
  // that is left.
  template <int Count, int Level = 0>
  __device__ int write(int piece, int (&samples)[Count]) {
    if constexpr (Count == 1) {
      return samples[0];
    } else {
      if (Level == levels) return 0;
      const LevelTarget target = tables.levels[first_level + Level];
      int merged[Count / 2];
      const Bytes<Count> codes = encode_and_merge(samples, merged);
      const Bytes<Count> sums = boxcars(samples, boxcar_of(Level == 0 ? first_level : Level), carries[Level]);
      if (writes) {
        if (Plain)
          reinterpret_cast<Bytes<Count>*>(history + target.history_start +
                                          Index{channel} * target.history_pitch)[piece] = codes;
        const unsigned place = target.boxcar_place + piece * Count;
        const unsigned start =
            target.boxcars.offset * SumRing::kUnit + channel * static_cast<unsigned>(target.boxcars.length);
        *reinterpret_cast<Bytes<Count>*>(rings + (start + umin(place, place - target.boxcars.length))) = sums;
      }
      return write<Count / 2, Level + 1>(piece, merged);
    }
  }

  // Returns the history's codes. It leaves 0 in the place of an absent sample.
  template <int Count>
  __device__ Bytes<Count> encode_and_merge(int (&samples)[Count], int (&merged)[Count / 2]) const {
    constexpr int kNone = kAbsent + kTableReach;
    const auto are_small = [](const int(&some)[Count]) {
      unsigned sizes = 0;
      for (const int sample : some) sizes |= sample;
      return sizes < 2 * kTableReach;
    };
    // This is merge_pair(), for samples that are small.
    const auto merge_small = [](int first, int second) {
      return ((first + second) * 181 + 128 + (256 - 2 * 181) * kTableReach) >> 8;
    };
    if (are_small(samples)) {
      for (int i = 0; i < Count / 2; ++i) merged[i] = merge_small(samples[2 * i], samples[2 * i + 1]);
      return bytes_of<Count>([&](int i) { return Plain ? tables.codes[samples[i]] : 0; });
    }
    int present[Count];
    for (int i = 0; i < Count; ++i) present[i] = samples[i] == kNone ? kTableReach : samples[i];
    Bytes<Count> codes;
    if (are_small(present)) {
      for (int i = 0; i < Count / 2; ++i)
        merged[i] = max(samples[2 * i], samples[2 * i + 1]) == kNone
                        ? kNone
                        : merge_small(present[2 * i], present[2 * i + 1]);
      codes =
          bytes_of<Count>([&](int i) { return Plain ? tables.codes[umin(samples[i], 2 * kTableReach)] : 0; });
    } else {
      const auto sample = [&](int i) { return static_cast<std::int16_t>(samples[i] - kTableReach); };
      for (int i = 0; i < Count / 2; ++i)
        merged[i] = merge_pair(sample(2 * i), sample(2 * i + 1)) + kTableReach;
      codes = bytes_of<Count>([&](int i) { return Plain ? encode(sample(i)) : 0; });
    }
    for (int i = 0; i < Count; ++i) samples[i] = present[i];
    return codes;
  }

  // The two samples before a lane's come from the lane before, or else from the last lane's carry.
  template <int Count>
  __device__ Bytes<Count> boxcars(const int (&samples)[Count], int width, Word& carry) const {
    const Word own = __byte_perm(samples[Count - 2] - kTableReach, samples[Count - 1] - kTableReach, 0x5410);
    const auto before =
        static_cast<int>(__shfl_sync(kWholeWarp, is_last() ? carry : own, lane_index() - 1, lanes));
    carry = own;
    const auto sample = [&](int i) {
      return i >= 0 ? samples[i] : __dp2a_lo(before, i == -2 ? 1 : 256, kTableReach);
    };
    const auto total = [&](int i) { return (width - 2) * sample(i - 2) + sample(i - 1) + sample(i); };
    // This is boxcar_code() for a sum that is linear. It leaves the code in the second byte.
    Word scaled[Count];
    Word bits = 0;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      scaled[i] = (total(i) - width * kTableReach) * (256 >> kInputShift) + 256 * kLinearSums + 128;
      bits |= scaled[i];
    }
    if (bits >= 256 * 2 * kLinearSums)
      return bytes_of<Count>([&](int i) { return large_boxcar_code(total(i) - width * kTableReach); });
    Bytes<Count> codes;
#pragma unroll
    for (int i = 0; i < Count; i += 4) {
      const auto pair = [&](int first) {
        return __byte_perm(scaled[first % Count], scaled[first % Count + 1], 0x51);
      };
      codes.values[i / 4] = Count < 4 ? pair(i) : __byte_perm(pair(i), pair(i + 2), 0x5410);
    }
    return codes;
  }

  // This is kept out of line, since noise does not need it.
  __device__ __noinline__ static SumCode large_boxcar_code(int total) { return boxcar_code(total); }
};

// Takes one channel of one beam, which is the `item`, through kLevelsAtOnce levels from `level`. Every fourth
// level passes through scratch.
template <bool Plain>
__device__ void downsample_channel(const ChunkDownsampling& job, const DownsamplingTables& tables, int item,
                                   int level, int lanes, bool writes) {
  const History& history = job.history;
  const int beam = item / history.channels;
  const int channel = item - beam * history.channels;
  const int count = (history.chunk >> level) / kLaneSamples;
  // The scratch holds each fourth level after the one before.
  std::int16_t* const coarser = job.coarser.row(beam, channel) +
                                (history.chunk / kLaneSamples - count) * kLaneSamples / (kLaneSamples - 1);
  using Piece = Packed<int, kLaneSamples / 2>;
  const auto* finer = reinterpret_cast<const Piece*>(level == 0 ? job.cleaned.row(beam, channel)
                                                                : coarser - Index{count} * kLaneSamples);
  // Each piece is loaded while the one before is worked on.
  int piece = lane_index() & (lanes - 1);
  Piece next = finer[piece];
  LevelWriter<Plain> writer{tables,
                            history.samples + beam * history.beam_samples,
                            job.rings + beam * job.beam_rings,
                            channel,
                            level,
                            job.level_count - level,
                            lanes,
                            writes};
  Word* const carries =
      in_registers(reinterpret_cast<Word*>(job.carries) + Index{item} * job.level_count + level);
  const int carried = writes && writer.is_last() ? writer.levels : 0;
  for (int i = 0; i < kLevelsAtOnce; ++i) writer.carries[i] = i < carried ? carries[i] : 0;
  for (int done = 0; done < count; done += lanes, piece += lanes) {
    int samples[kLaneSamples];
    for (int i = 0; i < kLaneSamples; ++i)
      samples[i] = __dp2a_lo(next.values[i / 2], 1 << i % 2 * 8, kTableReach);
    if (done + lanes < count) next = finer[piece + lanes];
    const int left = writer.write(piece, samples);
    if (writes) coarser[piece] = static_cast<std::int16_t>(left - kTableReach);
  }
  for (int i = 0; i < kLevelsAtOnce; ++i) {
    if (i < carried) carries[i] = writer.carries[i];
  }
}

// Each warp takes a `bundle` of channels through all the levels. A coarse level has too few pieces for a
// warp, so there it takes several channels side by side.
template <bool Plain>
__global__ void __launch_bounds__(kBlockThreads, 3)
    downsample_chunk_kernel(ChunkDownsampling job, int bundle) {
  __shared__ DownsamplingTables tables;
  const History& history = job.history;
  for (auto i = static_cast<int>(threadIdx.x); Plain && i <= 2 * kTableReach; i += kBlockThreads)
    tables.codes[i] = encode(i < 2 * kTableReach ? static_cast<std::int16_t>(i - kTableReach) : kAbsent);
  if (const auto level = static_cast<int>(threadIdx.x); level < job.level_count) {
    const SumRing ring = job.boxcars[level];
    tables.levels[level] = {ring, ring.place(job.first_spectrum >> level),
                            Plain ? history.levels[level].pitch : 0,
                            Plain ? history.levels[level].offset + history.newest_chunk(level) : 0};
  }
  __syncthreads();
  const int first = (static_cast<int>(blockIdx.x) * kBlockWarps + uniform_warp()) * bundle;
  const int end = min(first + bundle, history.beams * history.channels);
#pragma unroll 1
  for (int level = 0; level < job.level_count; level += kLevelsAtOnce) {
    const int lanes = min((history.chunk >> level) / kLaneSamples, kWarpThreads);
    const int lane_bits = __ffs(lanes) - 1;
#pragma unroll 1
    for (int item = first; item < end; item += kWarpThreads >> lane_bits) {
      const int own = item + (lane_index() >> lane_bits);
      downsample_channel<Plain>(job, tables, min(own, end - 1), level, lanes, own < end);
    }
    __syncwarp();
  }
}

// Each warp writes an empty chunk to one channel's rings.
__global__ void empty_chunk_kernel(ChunkDownsampling job) {
  const Index beam = warp_index() / job.history.channels;
  for (int level = 0; beam < job.history.beams && level < job.level_count; ++level) {
    const SumRing ring = job.boxcars[level];
    SumCode* const codes = job.boxcar_ring(beam, level, warp_index() % job.history.channels);
    const unsigned start = ring.place(job.first_spectrum >> level);
    for (unsigned place = start + lane_index() * kLaneSamples; place < start + (job.history.chunk >> level);
         place += kWarpThreads * kLaneSamples)
      *reinterpret_cast<Bytes<kLaneSamples>*>(codes + umin(place, place - ring.length)) =
          bytes_of<kLaneSamples>([](int) { return kLinearSums; });
  }
}

}  // namespace

void GpuPulseKernels::downsample(const ChunkDownsampling& job) {
  const Index needed = ceil_div(Index{job.history.beams} * job.history.channels, kBlockWarps);
  if (job.is_empty())
    return launch(target_, Blocks{needed, kBlockThreads, Pace::bulk}, empty_chunk_kernel, job);
  // Bundles save work, but a few beams need all their warps to fill the card.
  const int bundle = needed >= Index{4} * target_.multiprocessors ? 4 : 1;
  launch(target_, Blocks{ceil_div(needed, bundle), kBlockThreads, Pace::bulk},
         job.history.level_count > 0 ? downsample_chunk_kernel<true> : downsample_chunk_kernel<false>, job,
         bundle);
}

}  // namespace beamsift::gpu
