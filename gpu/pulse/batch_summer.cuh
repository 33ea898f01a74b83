#pragma once

// Adds up the terms of a batch of partial sums (pipeline/pulse/first_pass/partial_sums.hpp), in one thread
// block's shared memory.
//
// A word holds two samples, so one instruction adds two. If those were neighbours, half of all delays would
// not be whole words. So they are half a section apart, and a term may start at any word:
//
//     word i of a stretch  =  sample i  +  65536 * sample (i + half)      plus kBias in each half
//
// That is linear, so words are added as plain 32-bit integers. A warp adds one section of one sum at a time,
// and a lane holds `Depth` words that lie a warp apart:
//
//                lane 0     lane 1     ...   lane 31
//     sums[0]    0, 128     1, 129           31, 159      the samples of a section of 256
//     sums[1]    32, 160    33, 161          63, 191
//
// In a section of under 64 samples, the spare lanes repeat others and are not `active`.

#include <type_traits>

#include "gpu/device/launch.cuh"
#include "pipeline/pulse/first_pass/partial_sums.hpp"

namespace beamsift::gpu {

using Word = unsigned;

__device__ inline Word word_of(int earlier, int later) {
  return static_cast<Word>(earlier) + (static_cast<Word>(later) << 16);
}
__device__ inline Word in_both(int value) { return word_of(value, value); }

// With this added, a word's halves are its samples plus 32768, and neither borrows from the other.
constexpr Word kOffsetHalves = 0x80008000U;
__device__ inline int half_of(Word offset_word, int half) {
  return static_cast<int>(half == 0 ? offset_word & 0xffffU : offset_word >> 16) - 32768;
}

struct BatchMemory {
  uint4 words[kBatchWords / 4];
  // For stored sources, `back` is replaced by the stretch's place in its ring at the start of the chunk.
  Stretch stretches[kBatchStretches];
  ushort4 terms[kBatchSums][kMaxTerms / 4];  // where each starts in `words`, in bytes
};

// For each section in order, all threads of the block call start_section(), and then each warp calls add()
// for its sums.
template <int Depth, bool Channels>
class BatchSummer {
 public:
  __device__ BatchSummer(const SumStage& stage, Index beam, const SumBatch& batch, BatchMemory& memory)
      : length(stage.history.chunk >> batch.level),
        half(Depth > 1 ? Depth * kWarpThreads : section_length(stage.history.chunk, batch.level) / 2),
        active(Depth > 1 || lane_index() < half),
        first_time(stage.first_spectrum >> batch.level),
        stage_(stage),
        memory_(memory),
        sources_(stage.sources(beam, batch)),
        level_(batch.level),
        pieces_each_((half + batch.spread) / kStretchStep),
        pieces_(batch.stretches * pieces_each_),
        reciprocal_((1 << kReciprocalBits) / pieces_each_ + 1) {
    if (static_cast<int>(threadIdx.x) < batch.stretches) {
      Stretch stretch = stage.stretches[batch.first_stretch + threadIdx.x];
      if (!Channels) stretch.back = stretch.ring.place(first_time - stretch.back);
      memory.stretches[threadIdx.x] = stretch;
    }
    auto* starts = reinterpret_cast<std::uint16_t*>(memory.terms);
#pragma unroll
    for (unsigned i = 0; i < kBatchSums * kMaxTerms / kBlockThreads; ++i) {
      const auto place = static_cast<int>(i * kBlockThreads + threadIdx.x);
      if (place / kMaxTerms >= batch.sums || place % kMaxTerms >= batch.terms) continue;
      const Term term = stage.terms[batch.first_term + place / kMaxTerms * batch.terms + place % kMaxTerms];
      starts[place] = static_cast<std::uint16_t>(term.start(half + batch.spread) * sizeof(Word));
    }
    __syncthreads();
    if constexpr (Channels) {
      newest_ = static_cast<int>((stage.history.end >> level_) % memory.stretches[0].ring.length);
    } else {
      load(0);
    }
  }

  // `time` counts from the start of the chunk.
  __device__ void start_section(int time) {
    if (time > 0) __syncthreads();
    if constexpr (Channels) {
      for (auto piece = static_cast<int>(threadIdx.x); piece < pieces_; piece += kBlockThreads)
        write_boxcars(piece, time);
    } else {
#pragma unroll
      for (int i = 0; i < kThreadPieces; ++i) {
        if (own_piece(i) < pieces_) write_sums(own_piece(i), earlier_[i], later_[i]);
      }
      // The next section's loads are in flight while this one is added.
      if (time + 2 * half < length) load(time + 2 * half);
    }
    __syncthreads();
  }

  // Sets `sums` to `start` plus the section of one of the batch's sums, which has `count` terms.
  __device__ void add(int sum, int count, Word start, Word (&sums)[Depth]) const {
    const auto* own = reinterpret_cast<const std::byte*>(memory_.words) +
                      sizeof(Word) * (Depth > 1 ? lane_index() : lane_index() & (half - 1));
    const auto word = [own](unsigned term, Index i) {
      return reinterpret_cast<const Word*>(own + term)[i * kWarpThreads];
    };
    for (Word& total : sums) total = start - in_both(kBias) * count;
    const ushort4* terms = memory_.terms[sum];
#pragma unroll 1
    for (; count >= 4; count -= 4) {
      const ushort4 four = *terms++;
      for (int i = 0; i < Depth; ++i)
        sums[i] += word(four.x, i) + word(four.y, i) + word(four.z, i) + word(four.w, i);
    }
    if (count == 0) return;
    const ushort4 rest = *terms;
    for (int i = 0; count >= 2 && i < Depth; ++i) sums[i] += word(rest.x, i) + word(rest.y, i);
    for (int i = 0; count != 2 && i < Depth; ++i) sums[i] += word(count == 1 ? rest.x : rest.z, i);
  }

  // The time in the section of one half of a lane's word.
  __device__ int time_of(int word, int which) const {
    return which * half + word * kWarpThreads + lane_index();
  }

  int length;  // of the chunk, in the level's samples
  int half;    // of a section
  bool active;
  Index first_time;

 private:
  // A thread copies a piece at a time, which is kStretchStep words of one stretch.
  static constexpr int kThreadPieces = kBatchWords / kStretchStep / kBlockThreads;
  static constexpr int kReciprocalBits = 20;  // enough to divide any piece's number exactly
  static constexpr int kBias = Channels ? 0 : kLinearSums;

  __device__ static int own_piece(int i) { return i * kBlockThreads + static_cast<int>(threadIdx.x); }

  // Returns where a piece starts in its stretch, or -1 if no term reads it.
  __device__ int locate_piece(int piece, Stretch& stretch) const {
    const int number = piece * reciprocal_ >> kReciprocalBits;
    stretch = memory_.stretches[number];
    const int start = (piece - number * pieces_each_) * kStretchStep;
    return start < half + stretch.spread ? start : -1;
  }

  __device__ void load(int time) {
#pragma unroll
    for (int i = 0; i < kThreadPieces; ++i) {
      earlier_[i] = later_[i] = {};
      Stretch stretch;
      const int start = own_piece(i) < pieces_ ? locate_piece(own_piece(i), stretch) : -1;
      if (start < 0) continue;
      const std::int8_t* ring = sources_ + stretch.ring.start();
      const auto read = [&](unsigned place) {
        return __ldg(reinterpret_cast<const uint2*>(ring + umin(place, place - stretch.ring.length)));
      };
      earlier_[i] = read(stretch.back + time + start);
      later_[i] = read(stretch.back + time + start + half);
    }
  }

  // Four words, from four SumCodes of each half.
  __device__ static uint4 sum_words(unsigned earlier, unsigned later) {
    static_assert(kLinearSums == 64);
    if ((((earlier ^ earlier << 1) | (later ^ later << 1)) & 0x80808080U) == 0) {
      // All are linear, so adding the bias to a code only changes its top two bits.
      const unsigned low = __byte_perm(earlier, later, 0x5410) ^ 0x40404040U;
      const unsigned high = __byte_perm(earlier, later, 0x7632) ^ 0x40404040U;
      constexpr unsigned kCodes = 0x007f007fU;
      return {low & kCodes, low >> 8 & kCodes, high & kCodes, high >> 8 & kCodes};
    }
    const auto word = [&](int shift) {
      return word_of(sum_value(static_cast<SumCode>(earlier >> shift)) + kBias,
                     sum_value(static_cast<SumCode>(later >> shift)) + kBias);
    };
    return {word(0), word(8), word(16), word(24)};
  }

  // Four lanes in eight write their second 16 bytes first, so that no two meet in a bank.
  __device__ void write_sums(int piece, uint2 earlier, uint2 later) {
    const int swap = lane_index() / 4 % 2;
    memory_.words[2 * piece + swap] =
        sum_words(swap != 0 ? earlier.y : earlier.x, swap != 0 ? later.y : later.x);
    memory_.words[2 * piece + 1 - swap] =
        sum_words(swap != 0 ? earlier.x : earlier.y, swap != 0 ? later.x : later.y);
  }

  // A channel's boxcars at kStretchStep times, the first of which is `age` before the end of the history.
  __device__ void read_boxcars(SumRing ring, Index age, int (&boxcars)[kStretchStep]) const {
    const Index held =
        stage_.history.end >> level_ < ring.length ? stage_.history.end >> level_ : ring.length;
    const auto at = [&](int its_age) {
      return sources_ + ring.start() + (newest_ - its_age + (newest_ < its_age ? ring.length : 0));
    };
    const auto own_age = static_cast<int>(age);
    const uint2 codes = age > 0 && age <= held ? __ldg(reinterpret_cast<const uint2*>(at(own_age))) : uint2{};
    const unsigned before =
        age > 0 && age < held ? __ldg(reinterpret_cast<const std::uint16_t*>(at(own_age + 2))) : 0;
    const auto value = [](unsigned bytes) { return value_of(static_cast<Code>(bytes)) >> kInputShift; };
    int oldest = value(before);
    int older = value(before >> 8);
#pragma unroll
    for (int i = 0; i < kStretchStep; ++i) {
      const int now = value((i < 4 ? codes.x : codes.y) >> 8 * (i % 4));
      boxcars[i] = clamp_to((boxcar_of(level_) > 2 ? oldest : 0) + older + now, kBoxcarLimit);
      oldest = older;
      older = now;
    }
  }

  __device__ void write_boxcars(int piece, int time) {
    Stretch stretch;
    const int start = locate_piece(piece, stretch);
    if (start < 0) return;
    const Index age = (stage_.history.end >> level_) - (first_time + time + start - stretch.back);
    int earlier[kStretchStep];
    int later[kStretchStep];
    read_boxcars(stretch.ring, age, earlier);
    read_boxcars(stretch.ring, age - half, later);
    const auto word = [&](int i) { return word_of(earlier[i], later[i]); };
    memory_.words[2 * piece] = {word(0), word(1), word(2), word(3)};
    memory_.words[2 * piece + 1] = {word(4), word(5), word(6), word(7)};
  }

  const SumStage& stage_;
  BatchMemory& memory_;
  const std::int8_t* sources_;
  int level_;
  int pieces_each_;
  int pieces_;
  int reciprocal_;
  int newest_ = 0;  // the end of the history, as a place in its rings
  uint2 earlier_[kThreadPieces];
  uint2 later_[kThreadPieces];
};

// Calls `visit` with the BatchSummer that suits the batch.
template <class Visitor>
__device__ void with_summer(const SumStage& stage, Index beam, const SumBatch& batch, BatchMemory& memory,
                            const Visitor& visit) {
  static_assert(kMaxSection == 4 * 2 * kWarpThreads);
  const auto with_depth = [&](auto depth) {
    if (batch.reads_channels) return visit(BatchSummer<depth.value, true>(stage, beam, batch, memory), depth);
    visit(BatchSummer<depth.value, false>(stage, beam, batch, memory), depth);
  };
  switch (section_length(stage.history.chunk, batch.level) / 2 / kWarpThreads) {
    case 4:
      return with_depth(std::integral_constant<int, 4>{});
    case 2:
      return with_depth(std::integral_constant<int, 2>{});
    default:
      return with_depth(std::integral_constant<int, 1>{});
  }
}

}  // namespace beamsift::gpu
