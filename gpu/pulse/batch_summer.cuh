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
#include "gpu/pulse/packed.cuh"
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
  // For stored sources, a ring's `offset` is in samples, and `back` is replaced by the stretch's place in the
  // ring at the start of the chunk.
  Stretch stretches[kBatchStretches];
  alignas(16) std::uint16_t terms[kBatchSums][kMaxTerms];  // where each starts in `words`, in bytes
  std::uint16_t values[256];                               // of the history's codes, plus kValueBias
};

// Calls `visit` with a count from 1 to `Most`, as a type.
template <int Most, int Least = 1, class Visitor>
__device__ void with_count(int count, const Visitor& visit) {
  if constexpr (Least == Most) {
    visit(std::integral_constant<int, Most>{});
  } else if (count <= (Least + Most) / 2) {
    with_count<(Least + Most) / 2, Least>(count, visit);
  } else {
    with_count<Most, (Least + Most) / 2 + 1>(count, visit);
  }
}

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

        memory_(memory),
        sources_(stage.sources(beam, batch)),
        level_(batch.level),
        pieces_each_((half + batch.spread) / kStretchStep),
        pieces_(batch.stretches * pieces_each_),
        reciprocal_((1 << kReciprocalBits) / pieces_each_ + 1) {
    static_assert(kBatchSums * kMaxTerms == 4 * kBlockThreads && kBlockThreads == 256);
    const auto own = static_cast<int>(threadIdx.x);
    const int sum = own / (kMaxTerms / 4);
    const int first = own % (kMaxTerms / 4) * 4;
    ushort4 four{};
    // NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): the product is under 1,024
    if (sum < batch.sums && first < batch.terms)
      four = *reinterpret_cast<const ushort4*>(stage.terms + batch.first_term + sum * batch.term_pitch() +
                                               first);
    // NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
    if (own < batch.stretches) {
      Stretch stretch = stage.stretches[batch.first_stretch + own];
      if (!Channels) {
        stretch.back = stretch.ring.place(first_time - stretch.back);
        stretch.ring.offset *= SumRing::kUnit;
      }
      memory.stretches[own] = stretch;
    }
    const auto start = [&](std::uint16_t bits) {
      return static_cast<std::uint16_t>(Term{bits}.start(pieces_each_ * kStretchStep) * sizeof(Word));
    };
    reinterpret_cast<ushort4*>(memory.terms)[own] = {start(four.x), start(four.y), start(four.z),
                                                     start(four.w)};
    if (Channels)
      memory.values[own] = kValueBias + clamp_to(value_of(static_cast<Code>(own)) >> kInputShift, kSumLimit);
    __syncthreads();
    if constexpr (Channels) {
      const SumRing ring = memory.stretches[0].ring;
      const Index end = stage.history.end >> level_;
      newest_ = ring.place(end);
      held_ = end < ring.length ? static_cast<int>(end) : ring.length;
      first_age_ = static_cast<int>(end - first_time);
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

  // Sets `sums` to `start` plus the section of one of the batch's sums, which has `Count` terms.
  template <int Count>
  __device__ void add(int sum, Word start, Word (&sums)[Depth]) const {
    for (Word& total : sums) total = start - in_both(kBias) * Count;
    const auto terms =
        *reinterpret_cast<const Packed<std::uint16_t, Count <= 4 ? 4 : (Count <= 8 ? 8 : 16)>*>(
            memory_.terms[sum]);
#pragma unroll
    for (int term = 0; term < Count; ++term) {
      for (int i = 0; i < Depth; ++i) sums[i] += word_at(terms.values[term], i);
    }
  }

  // One of those words, by a slower way that needs little code.
  __device__ Word add_word(int sum, int count, Word start, int word) const {
#pragma unroll 1
    for (int term = 0; term < count; ++term)
      start += word_at(memory_.terms[sum][term], word) - in_both(kBias);
    return start;
  }

  // How much later in the section one half of a lane's word is than the lane's first sample.
  __device__ int time_of(int word, int which) const { return which * half + word * kWarpThreads; }

  int length;  // of the chunk, in the level's samples
  int half;    // of a section
  bool active;
  Index first_time;

 private:
  // A thread copies a piece at a time, which is kStretchStep words of one stretch.
  static constexpr int kThreadPieces = kBatchWords / kStretchStep / kBlockThreads;
  static constexpr int kReciprocalBits = 20;  // enough to divide any piece's number exactly
  static constexpr int kValueBias = kSumLimit + 1;
  static constexpr int kBias = Channels ? 3 * kValueBias : kLinearSums;

  __device__ Word word_at(unsigned term, Index i) const {
    const auto* own = reinterpret_cast<const std::byte*>(memory_.words) +
                      sizeof(Word) * (Depth > 1 ? lane_index() : lane_index() & (half - 1));
    return reinterpret_cast<const Word*>(own + term)[i * kWarpThreads];
  }

  __device__ static int own_piece(int i) { return i * kBlockThreads + static_cast<int>(threadIdx.x); }

  // Returns where a piece starts in its stretch, or -1 if no term reads it.
  __device__ int locate_piece(int piece, Stretch& stretch) const {
    const int number = piece * reciprocal_ >> kReciprocalBits;
    stretch = memory_.stretches[number];
    const int start = (piece - number * pieces_each_) * kStretchStep;
    return start < half + stretch.spread ? start : -1;
  }

  // A piece that no term reads keeps what it had.
  __device__ void load(int time) {
#pragma unroll
    for (int i = 0; i < kThreadPieces; ++i) {
      Stretch stretch;
      const int start = locate_piece(min(own_piece(i), pieces_ - 1), stretch);
      const auto read = [&](unsigned place) {
        return __ldg(reinterpret_cast<const uint2*>(
            sources_ + (stretch.ring.offset + umin(place, place - stretch.ring.length))));
      };
      if (start < 0 || own_piece(i) >= pieces_) continue;
      earlier_[i] = read(stretch.back + time + start);
      later_[i] = read(stretch.back + time + start + half);
    }
  }

  // Four words, from four linear SumCodes of each half. Adding the bias to such a code only changes its top
  // two bits.
  __device__ static uint4 linear_words(unsigned earlier, unsigned later) {
    static_assert(kLinearSums == 64);
    const unsigned low = __byte_perm(earlier, later, 0x5410) ^ 0x40404040U;
    const unsigned high = __byte_perm(earlier, later, 0x7632) ^ 0x40404040U;
    constexpr unsigned kCodes = 0x007f007fU;
    return {low & kCodes, low >> 8 & kCodes, high & kCodes, high >> 8 & kCodes};
  }

  __device__ void write_sums(int piece, uint2 earlier, uint2 later) {
    const auto top_bits = [](unsigned codes) { return codes ^ codes << 1; };
    if (((top_bits(earlier.x) | top_bits(earlier.y) | top_bits(later.x) | top_bits(later.y)) & 0x80808080U) ==
        0) {
      // Four lanes in eight write their second 16 bytes first, so that no two meet in a bank.
      const int swap = lane_index() / 4 % 2;
      memory_.words[2 * piece + swap] =
          linear_words(swap != 0 ? earlier.y : earlier.x, swap != 0 ? later.y : later.x);
      memory_.words[2 * piece + 1 - swap] =
          linear_words(swap != 0 ? earlier.x : earlier.y, swap != 0 ? later.x : later.y);
      return;
    }
#pragma unroll 1
    for (int i = 0; i < kStretchStep; ++i) {
      const auto value = [i](uint2 codes) {
        return sum_value(static_cast<SumCode>(__byte_perm(codes.x, codes.y, i))) + kBias;
      };
      reinterpret_cast<Word*>(memory_.words)[piece * kStretchStep + i] =
          word_of(value(earlier), value(later));
    }
  }

  // kStretchStep codes of a channel in `x` and `y`, and the two before them in `z`. The first is `age` before
  // the end of the history.
  __device__ uint3 read_codes(SumRing ring, int age) const {
    const std::int8_t* start = sources_ + ring.start();
    const auto at = [&](int its_age) {
      return start + umin(newest_ - its_age, newest_ - its_age + ring.length);
    };
    const uint2 codes = age > 0 && age <= held_ ? __ldg(reinterpret_cast<const uint2*>(at(age))) : uint2{};
    return {codes.x, codes.y,
            age > 0 && age < held_ ? __ldg(reinterpret_cast<const std::uint16_t*>(at(age + 2))) : 0U};
  }

  __device__ void write_boxcars(int piece, int time) {
    Stretch stretch;
    const int start = locate_piece(piece, stretch);
    if (start < 0) return;
    const int age = first_age_ - time - start + stretch.back;
    const uint3 earlier = read_codes(stretch.ring, age);
    const uint3 later = read_codes(stretch.ring, age - half);
    const auto value = [&](unsigned earlier_codes, unsigned later_codes, int byte) {
      return word_of(memory_.values[earlier_codes >> 8 * byte & 255],
                     memory_.values[later_codes >> 8 * byte & 255]);
    };
    Word oldest = value(earlier.z, later.z, 0);
    Word older = value(earlier.z, later.z, 1);
    Packed<Word, kStretchStep> boxcars;
#pragma unroll
    for (int i = 0; i < kStretchStep; ++i) {
      const Word now = i < 4 ? value(earlier.x, later.x, i) : value(earlier.y, later.y, i - 4);
      const Word sum = (boxcar_of(level_) > 2 ? oldest : in_both(kValueBias)) + older + now;
      boxcars.values[i] = __vminu2(__vmaxu2(sum, in_both(kBias - kSumLimit)), in_both(kBias + kSumLimit));
      oldest = older;
      older = now;
    }
    reinterpret_cast<Packed<Word, kStretchStep>*>(memory_.words)[piece] = boxcars;
  }

  BatchMemory& memory_;
  const std::int8_t* sources_;
  int level_;
  int pieces_each_;
  int pieces_;
  int reciprocal_;
  // The end of the history as a place in its rings, how many samples those hold, and how long before that end
  // the chunk starts.
  int newest_ = 0;
  int held_ = 0;
  int first_age_ = 0;
  uint2 earlier_[kThreadPieces]{};
  uint2 later_[kThreadPieces]{};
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
