// The GPU's kernels for pipeline/pulse/first_pass/downsampling.hpp.
//
// A warp takes four rows through the levels. They are one channel of a woven bundle's beams (strands.cuh), or
// four channels of a lone beam. Each row has eight lanes, and each lane a piece of 16 samples at a time,
// which it takes through four levels in its registers. Every fourth level passes through scratch.

#include <type_traits>

#include "gpu/device/launch.cuh"
#include "gpu/pulse/kernels.hpp"
#include "gpu/pulse/strands.cuh"

namespace beamsift::gpu {
namespace {

constexpr int kRowLanes = kWarpThreads / kStrands;
constexpr int kLevelsAtOnce = 4;
constexpr int kLaneSamples = 1 << kLevelsAtOnce;
static_assert(kLaneSamples >= 2 * ChunkDownsampling::kScratchShare && kLaneSamples == SumRing::kUnit);
constexpr int kDownsamplingWarps = 4;

// Samples within this of 0 are small. With it added, two are worked on in one word, and their codes for the
// history are looked up.
constexpr int kSmall = 8 * kHistorySigma;

// Where the chunk goes on one level, in the first channel of a beam.
struct alignas(16) LevelTarget {
  SumRing boxcars;
  int boxcar_place;
  int history_pitch;
  Index history_start;
};

struct DownsamplingTables {
  std::uint8_t codes[2 * kSmall];
  LevelTarget levels[kWarpThreads];
};

// The boxcars of a warp's pieces, on their way to the rings. Each row has 128 of the first level, 64 of the
// next, and so on.
struct BoxcarTile {
  static constexpr int kFirst = kRowLanes * kLaneSamples;
  __device__ static constexpr int start_of(int level) { return 2 * kFirst - (2 * kFirst >> level); }

  // Where a lane's boxcars go.
  __device__ SumCode* own(int level) {
    const int before = lane_index() % kRowLanes * (kLaneSamples >> level);
    return rows[lane_index() / kRowLanes] + start_of(level) + before;
  }

  // The rows start in different banks.
  alignas(16) SumCode rows[kStrands][2 * kFirst + 2 * kLaneSamples];
  Code* histories[kStrands][kLevelsAtOnce];  // where each row's chunk starts in the history
};

// `Count` bytes that are stored at once.
template <int Count>
using Bytes = Packed<std::conditional_t<(Count < 4), std::uint16_t, Word>, (Count + 3) / 4>;

// Gathers byte_of(i), for each i below `Count`.
template <int Count, class ByteOf>
__device__ Bytes<Count> bytes_of(const ByteOf& byte_of) {
  Bytes<Count> bytes{};
#pragma unroll
  for (int i = 0; i < Count; ++i)
    bytes.values[i / 4] += Word{static_cast<std::uint8_t>(byte_of(i))} << i % 4 * 8;
  return bytes;
}

// Calls `visit` with each level from `Level` to kLevelsAtOnce - 1, as a type.
template <int Level = 0, class Visitor>
__device__ void for_each_level(const Visitor& visit) {
  visit(std::integral_constant<int, Level>{});
  if constexpr (Level + 1 < kLevelsAtOnce) for_each_level<Level + 1>(visit);
}

// A lane's row.
struct Row {
  Bundle bundle;
  int beam;
  int first_channel;  // of the warp
  int channel;
  bool real;  // if not, it is past the last channel, and repeats that
};

// Takes a row through kLevelsAtOnce levels from `first_level`. A whole warp must call each function together.
// `Plain` says whether the history has levels.
template <bool Plain>
class LevelWriter {
 public:
  __device__ LevelWriter(const ChunkDownsampling& job, const DownsamplingTables& tables, BoxcarTile& tile,
                         const Row& row, int first_level)
      : job_(job), tables_(tables), tile_(tile), row_(row), first_level_(first_level) {}

  __device__ void run() {
    const int chunk = job_.history.chunk;
    // The scratch holds each fourth level after the one before.
    std::int16_t* const coarser = job_.coarser.row(row_.beam, row_.channel) +
                                  (chunk / kLaneSamples - pieces_) * kLaneSamples / (kLaneSamples - 1);
    const auto* finer =
        reinterpret_cast<const Piece*>(first_level_ == 0 ? job_.cleaned.row(row_.beam, row_.channel)
                                                         : coarser - Index{pieces_} * kLaneSamples);
    Word* const carries = reinterpret_cast<Word*>(job_.carries) +
                          (Index{row_.beam} * job_.history.channels + row_.channel) * job_.level_count +
                          first_level_;
    // Each piece is loaded while the one before is worked on.
    int piece = lane_index() & (lanes_ - 1);
    Piece next = finer[piece];
    for (int i = 0; i < kLevelsAtOnce; ++i)
      carries_[i] = raised(writes_ && is_last() && i < levels_ ? carries[i] : 0);
    // The first level fills a warp's stores, and the other three nearly fill them again.
    const int coarse = lane_index() < 16 ? 1 : (lane_index() < 24 ? 2 : 3);
    Flush flushes[] = {
        flush_of(0, lane_index()),
        flush_of(coarse, lane_index() - (BoxcarTile::start_of(coarse) - BoxcarTile::kFirst) / 4)};
    if (Plain && lane_index() % kRowLanes < kLevelsAtOnce) {
      const LevelTarget& target = tables_.levels[first_level_ + lane_index() % kRowLanes];
      tile_.histories[lane_index() / kRowLanes][lane_index() % kRowLanes] =
          job_.history.samples + row_.beam * job_.history.beam_samples + target.history_start +
          Index{row_.channel} * target.history_pitch;
    }
    __syncwarp();
    for (int done = 0; done < pieces_; done += lanes_, piece += lanes_) {
      const Piece samples = next;
      if (done + lanes_ < pieces_) next = finer[piece + lanes_];
      std::int16_t left = 0;
      if (!write_small(samples, piece, left)) left = write_any(finer[piece], piece);
      if (writes_) coarser[piece] = left;
      __syncwarp();
      flush(flushes);
      __syncwarp();
    }
    for (int i = 0; i < kLevelsAtOnce; ++i) {
      if (writes_ && is_last() && i < levels_) carries[i] = lowered(carries_[i]);
    }
  }

 private:
  using Piece = Packed<Word, kLaneSamples / 2>;
  // Where a lane moves four boxcars of each row to, in the ring of the warp's first channel. It counts in
  // fours.
  struct Flush {
    unsigned start;
    unsigned length;
    unsigned place;
    unsigned step;  // from one tile to the next, or 0 if the lane moves none
  };
  static constexpr Word kNotSmall = ~((2 * kSmall - 1) * 0x10001U);

  __device__ static Word raised(Word pair) { return __vadd2(pair, in_both(kSmall)); }
  __device__ static Word lowered(Word pair) { return __vadd2(pair, in_both(0x10000 - kSmall)); }

  __device__ bool is_last() const { return ((lane_index() + 1) & (lanes_ - 1)) == 0; }
  // The two samples before a lane's come from the lane before, or else from the last lane's carry.
  __device__ Word before(Word own_last, Word carry) const {
    return __shfl_sync(kWholeWarp, is_last() ? carry : own_last, lane_index() - 1, lanes_);
  }
  __device__ Code* history_of(int level, int piece) const {
    return in_registers(tile_.histories[lane_index() / kRowLanes][level]) +
           static_cast<unsigned>(piece * (kLaneSamples >> level));
  }

  // Makes the absent samples 0, and returns a bit for each.
  __device__ static unsigned take_absent(Word (&pairs)[kLaneSamples]) {
    unsigned absent = 0;
    for (int i = 0; i < kLaneSamples; ++i) {
      if (plus_half(pairs[i / 2], i % 2, 0) != 0x8000 + kSmall) continue;
      absent |= 1U << i;
      pairs[i / 2] ^= 0x8000U << i % 2 * 16;
    }
    return absent;
  }

  // Writes the piece's history and boxcars, and sets `left` to the one sample that is left of it. Returns
  // false if it cannot, since some lane has a sample that is not small, or a boxcar that is not linear.
  __device__ bool write_small(const Piece& samples, int piece, std::int16_t& left) {
    // The pairs of each level follow those of the level before.
    Word pairs[kLaneSamples];
    Word sizes = 0;
    for (int i = 0; i < kLaneSamples / 2; ++i) sizes |= pairs[i] = raised(samples.values[i]);
    unsigned absent = 0;
    if ((sizes & kNotSmall) != 0) {
      absent = take_absent(pairs);
      sizes = 0;
      for (int i = 0; i < kLaneSamples / 2; ++i) sizes |= pairs[i];
    }
    const auto pairs_of = [&](int level) { return pairs + kLaneSamples - (kLaneSamples >> level); };
    Word boxcars = 0;
    for_each_level([&](auto level) {
      constexpr int kPairs = kLaneSamples / 2 >> level.value;
      const Word* own = pairs_of(level.value);
      const Word earlier = before(own[kPairs - 1], carries_[level.value]);
      sizes |= earlier;
      // This is boxcar_code() for a sum that is linear. It leaves each code in the high byte of a half.
      const int width = boxcar_of(level.value == 0 ? first_level_ : level.value);
      constexpr int kScale = 256 >> kInputShift;
      Word scaled[kPairs];
      for (int i = 0; i < kPairs; ++i) {
        const Word last = i > 0 ? own[i - 1] : earlier;
        boxcars |= scaled[i] = ((width - 2) * last + __byte_perm(last, own[i], 0x5432) + own[i]) * kScale +
                               in_both(256 * kLinearSums + 128 - width * kSmall * kScale);
      }
      Bytes<2 * kPairs> codes;
      for (int i = 0; i < kPairs; i += 2)
        codes.values[i / 2] = __byte_perm(scaled[i], scaled[(i + 1) % kPairs], 0x7531);
      *reinterpret_cast<Bytes<2 * kPairs>*>(tile_.own(level.value)) = codes;
      // This is merge_pair(), times 256.
      const auto merged = [&](int i) {
        return __dp2a_lo(own[i % kPairs], 181U * 0x101U, static_cast<Word>(128 - (2 * 181 - 256) * kSmall));
      };
      for (int i = 0; i < kPairs; i += 2) {
        pairs_of(level.value + 1)[i / 2] = __byte_perm(merged(i), merged(i + 1), 0x6521);
        if (kPairs > 1) sizes |= pairs_of(level.value + 1)[i / 2];
      }
    });
    if (__ballot_sync(kWholeWarp, ((sizes & kNotSmall) | (boxcars & 0x80008000U)) != 0) != 0) return false;

    left = static_cast<std::int16_t>(absent == 0xffffU ? kAbsent
                                                       : plus_half(pairs[kLaneSamples - 1], 0, -kSmall));
    for_each_level([&](auto level) {
      constexpr int kCount = kLaneSamples >> level.value;
      const Word* own = pairs_of(level.value);
      carries_[level.value] = own[kCount / 2 - 1];
      if (!Plain || level.value >= levels_) return;
      Bytes<kCount> codes =
          bytes_of<kCount>([&](int i) { return tables_.codes[plus_half(own[i / 2], i % 2, 0)]; });
      // The code of 0 is 0. A merged sample is absent if all of its parts are.
      if (absent != 0) {
#pragma unroll
        for (int i = 0; i < kCount; ++i) {
          const unsigned parts = ((1U << (1 << level.value)) - 1) << (i << level.value);
          codes.values[i / 4] |=
              (~absent & parts) == 0 ? Word{static_cast<std::uint8_t>(kAbsentCode)} << i % 4 * 8 : 0;
        }
      }
      if (writes_) *reinterpret_cast<Bytes<kCount>*>(history_of(level.value, piece)) = codes;
    });
    return true;
  }

  // The same for any samples, one at a time. Returns the sample that is left.
  __device__ std::int16_t write_any(const Piece& piece_samples, int piece) {
    auto samples = reinterpret_cast<const Packed<std::int16_t, kLaneSamples>&>(piece_samples);
    for_each_level([&](auto level) {
      constexpr int kCount = kLaneSamples >> level.value;
      std::int16_t* own = samples.values;
      const Word last =
          raised(__byte_perm(zero_if_absent(own[kCount - 2]), zero_if_absent(own[kCount - 1]), 0x5410));
      const Word earlier = lowered(before(last, carries_[level.value]));
      carries_[level.value] = last;
      int older = static_cast<std::int16_t>(earlier);
      int newer = static_cast<std::int16_t>(earlier >> 16);
#pragma unroll 1
      for (int i = 0; i < kCount; ++i) {
        const int total =
            (boxcar_of(first_level_ + level.value) - 2) * older + newer + zero_if_absent(own[i]);
        tile_.own(level.value)[i] = boxcar_code(total);
        if (Plain && writes_ && level.value < levels_) history_of(level.value, piece)[i] = encode(own[i]);
        older = newer;
        newer = zero_if_absent(own[i]);
        if (i % 2 != 0) own[i / 2] = merge_pair(own[i - 1], own[i]);
      }
    });
    return samples.values[0];
  }

  // The `four`-th four boxcars of a level in each tile.
  __device__ Flush flush_of(int level, int four) const {
    const LevelTarget& target = tables_.levels[first_level_ + level];
    const unsigned length = target.boxcars.length / 4;
    const unsigned step = (lanes_ * kLaneSamples >> level) / 4;
    return {target.boxcars.offset * (SumRing::kUnit / 4) + row_.first_channel * length, length,
            static_cast<unsigned>(target.boxcar_place / 4 + four),
            level < levels_ && four < static_cast<int>(step) ? step : 0};
  }

  // Moves the tile to the rings.
  __device__ void flush(Flush (&flushes)[2]) const {
    uint4 fours[2];
    for (int i = 0; i < 2; ++i) {
      const auto of_byte = [&](int byte) {
        return reinterpret_cast<const Word*>(tile_.rows[byte_of(byte)])[i * kWarpThreads + lane_index()];
      };
      fours[i] = {of_byte(0), of_byte(1), of_byte(2), of_byte(3)};
    }
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const auto [start, length, place, step] = flushes[i];
      flushes[i].place += step;
      const unsigned first = start + umin(place, place - length);
      if (step > 0 && row_.bundle.woven) reinterpret_cast<uint4*>(rings_)[first] = weave(fours[i]);
      if (step == 0 || row_.bundle.woven) continue;
      const Word of_bytes[] = {fours[i].x, fours[i].y, fours[i].z, fours[i].w};
#pragma unroll
      for (int row = 0; row < kStrands; ++row) {
        if (row_.first_channel + row < job_.history.channels)
          reinterpret_cast<Word*>(rings_)[first + row * length] = of_bytes[byte_of(row)];
      }
    }
  }

  const ChunkDownsampling& job_;
  const DownsamplingTables& tables_;
  BoxcarTile& tile_;
  Row row_;
  int first_level_;
  int levels_ = job_.level_count - first_level_;  // that are left
  int pieces_ = (job_.history.chunk >> first_level_) / kLaneSamples;
  int lanes_ = min(pieces_, kRowLanes);                           // of a row, that have work
  bool writes_ = row_.real && lane_index() % kRowLanes < lanes_;  // if not, the lane repeats another's work
  SumCode* rings_ = job_.rings + row_.bundle.first_beam * job_.beam_rings;
  Word carries_[kLevelsAtOnce];  // raised BoxcarCarries, which count only in the last of a row's lanes
};

// The warps of the woven bundles come first, and then those of the lone beams.
__host__ __device__ int woven_warps(const History& history) {
  return history.beams / kStrands * history.channels;
}
__host__ __device__ int warps_of_lone_beam(const History& history) {
  return (history.channels + kStrands - 1) / kStrands;
}

template <bool Plain>
__global__ void __launch_bounds__(kDownsamplingWarps* kWarpThreads, 6)
    downsample_chunk_kernel(ChunkDownsampling job) {
  __shared__ DownsamplingTables tables;
  __shared__ BoxcarTile tiles[kDownsamplingWarps];
  const History& history = job.history;
  for (auto i = static_cast<int>(threadIdx.x); Plain && i < 2 * kSmall;
       i += kDownsamplingWarps * kWarpThreads)
    tables.codes[i] = encode(static_cast<std::int16_t>(i - kSmall));
  if (const auto level = static_cast<int>(threadIdx.x); level < job.level_count) {
    const SumRing ring = job.boxcars[level];
    tables.levels[level] = {ring, ring.place(job.first_spectrum >> level),
                            Plain ? history.levels[level].pitch : 0,
                            Plain ? history.levels[level].offset + history.newest_chunk(level) : 0};
  }
  __syncthreads();
  const int warp = static_cast<int>(blockIdx.x) * kDownsamplingWarps + uniform_warp();
  const bool woven = warp < woven_warps(history);
  const int rest = warp - (woven ? 0 : woven_warps(history));
  const int each = woven ? history.channels : warps_of_lone_beam(history);
  const Bundle bundle = Bundle::among(history.beams, rest / each + (woven ? 0 : history.beams / kStrands));
  if (bundle.first_beam >= history.beams) return;
  const int first_channel = rest % each * (woven ? 1 : kStrands);
  const int channel = first_channel + (woven ? 0 : lane_index() / kRowLanes);
  const Row row{bundle, bundle.beam_of(lane_index() / kRowLanes), first_channel,
                min(channel, history.channels - 1), channel < history.channels};
#pragma unroll 1
  for (int level = 0; level < job.level_count; level += kLevelsAtOnce)
    LevelWriter<Plain>(job, tables, tiles[uniform_warp()], row, level).run();
}

// Each warp writes an empty chunk to one bundle's rings of one channel.
__global__ void empty_chunk_kernel(ChunkDownsampling job) {
  const History& history = job.history;
  const Bundle bundle = Bundle::among(history.beams, static_cast<int>(warp_index() / history.channels));
  const int width = bundle.woven ? kStrands : 1;
  const auto zeros = bytes_of<SumRing::kUnit>([](int) { return boxcar_code(0); });
  for (int level = 0; bundle.first_beam < history.beams && level < job.level_count; ++level) {
    const SumRing ring = job.boxcars[level];
    SumCode* const codes = job.rings + bundle.first_beam * job.beam_rings +
                           (ring.start() + warp_index() % history.channels * ring.length) * width;
    const unsigned start = ring.place(job.first_spectrum >> level) * width;
    for (unsigned place = start + lane_index() * SumRing::kUnit;
         place < start + (history.chunk >> level) * width; place += kWarpThreads * SumRing::kUnit)
      *reinterpret_cast<Bytes<SumRing::kUnit>*>(codes + umin(place, place - ring.length * width)) = zeros;
  }
}

}  // namespace

void GpuPulseKernels::downsample(const ChunkDownsampling& job) {
  const History& history = job.history;
  if (job.is_empty()) {
    const Index warps = Index{Bundle::count_in(history.beams)} * history.channels;
    return launch(target_, Blocks{ceil_div(warps, kBlockWarps), kBlockThreads, Pace::bulk},
                  empty_chunk_kernel, job);
  }
  const Index warps = woven_warps(history) + history.beams % kStrands * warps_of_lone_beam(history);
  launch(target_, Blocks{ceil_div(warps, kDownsamplingWarps), kDownsamplingWarps * kWarpThreads, Pace::bulk},
         history.level_count > 0 ? downsample_chunk_kernel<true> : downsample_chunk_kernel<false>, job);
}

}  // namespace beamsift::gpu
