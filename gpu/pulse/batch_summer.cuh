#pragma once

// Adds up the terms of a batch of partial sums (pipeline/pulse/first_pass/partial_sums.hpp), in one thread
// block's shared memory.
//
// The work is limited by reading shared memory, so a word there holds four bytes of seven bits. If those were
// neighbours in time, most delays would not be whole words. So they are half a section apart, and a term may
// start at any word. In noise, one pass takes two sections. If a sample needs more bits, or the chunk has no
// more sections, it takes one:
//
//     word i of a stretch     byte 0           byte 1              byte 2           byte 3
//     two sections            sample i         i + 2 half          i + half         i + 3 half
//     one section             its low bits     sample i's high     its low bits     (i + half)'s high
//
// Two such words add without a carry from byte to byte. The total of the words, and the total of their odd
// bytes, then give each section as words of two 16-bit sums, half a section apart. A warp adds one sum at a
// time, and a lane holds `Depth` words of each section that lie a warp apart:
//
//                   lane 0     lane 1     ...   lane 31
//     sums[0][0]    0, 128     1, 129           31, 159      the samples of a section of 256
//     sums[0][1]    32, 160    33, 161          63, 191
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
  // For stored sources, `back` is replaced by the stretch's place in the ring at the start of the chunk. That
  // and the ring count steps of kStretchStep samples.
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

// For each pass in order, all threads of the block call start_pass(), and then each warp calls add() for its
// sums.
template <int Depth, bool Channels>
class BatchSummer {
 public:
  // Only the longest sections come two to a chunk.
  static constexpr int kMostSections = 2 * Depth * kWarpThreads == kMaxSection ? 2 : 1;
  using Sums = Word[kMostSections][Depth];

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
    // This keeps the address in registers. Otherwise the compiler works it out again for every load.
    asm("" : "+l"(sources_));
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
        stretch.back = stretch.ring.place(first_time - stretch.back) / kStretchStep;
        stretch.ring = {stretch.ring.offset * (SumRing::kUnit / kStretchStep),
                        stretch.ring.length / kStretchStep};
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
    }
  }

  // Sets `sections`. `time` counts from the start of the chunk.
  __device__ void start_pass(int time) {
    if (time > 0) __syncthreads();
    sections = kMostSections;
    if (kMostSections == 2 && time % (2 * kMaxSection) == 0 && length > kMaxSection) {
      if (__syncthreads_or(static_cast<int>(copy_stretches<2>(time))) == 0) return;
    }
    sections = 1;
    copy_stretches<1>(time);
    __syncthreads();
  }

  // Sets the pass's sections of `sums` to `start` plus one of the batch's sums, which has `Count` terms.
  template <int Count>
  __device__ void add(int sum, Word start, Sums& sums) const {
    const auto terms =
        *reinterpret_cast<const Packed<std::uint16_t, Count <= 4 ? 4 : (Count <= 8 ? 8 : 16)>*>(
            memory_.terms[sum]);
    Totals totals[Depth];
    for (Totals& own : totals) own = no_terms(start, Count);
#pragma unroll
    for (int term = 0; term < Count; term += 2) {
      for (int i = 0; i < Depth; ++i)
        totals[i].add(word_at(terms.values[term], i) +
                      (term + 1 < Count ? word_at(terms.values[term + 1], i) : 0));
    }
    for (int i = 0; i < kMostSections * Depth; ++i)
      sums[i / Depth][i % Depth] = section_of(totals[i % Depth], i / Depth);
  }

  // One of those words, by a slower way that needs little code.
  __device__ Word add_word(int sum, int count, Word start, int section, int word) const {
    Totals totals = no_terms(start, count);
#pragma unroll 1
    for (int term = 0; term < count; ++term) totals.add(word_at(memory_.terms[sum][term], word));
    return section_of(totals, section);
  }

  // How much later in the section one half of a lane's word is than the lane's first sample.
  __device__ int time_of(int word, int which) const { return which * half + word * kWarpThreads; }

  int length;  // of the chunk, in the level's samples
  int half;    // of a section
  bool active;
  Index first_time;
  int sections = 1;  // in this pass

 private:
  static constexpr int kReciprocalBits = 20;  // enough to divide any piece's number exactly
  // A sample plus this has kLinearSums in its high bits if it is linear, and is then its SumCode in the low.
  static constexpr int kBias = kLinearSums + (kLinearSums << 7);
  static constexpr int kValueBias = kBias / 3;
  static_assert(kBias % 3 == 0 && kValueBias > kSumLimit);

  struct Totals {
    Word words;
    Word odd_bytes;

    __device__ void add(Word word) {
      words += word;
      odd_bytes += __byte_perm(word, 0, 0x4341);
    }
  };

  __device__ bool paired() const { return kMostSections == 2 && sections == 2; }
  // The total of the words counts the odd bytes 256 times. This much more makes that 0, or 128 for high bits.
  __device__ Word odd_weight() const { return paired() ? -256 : -128; }
  __device__ Totals no_terms(Word start, int count) const {
    const Word first = start - in_both(paired() ? kLinearSums : kBias) * count;
    return {first - odd_weight() * first, first};
  }
  __device__ Word section_of(Totals totals, int section) const {
    return section == 0 ? totals.words + odd_weight() * totals.odd_bytes : totals.odd_bytes;
  }

  // The word of one section, from two samples plus kBias.
  __device__ static Word split(Word biased) { return biased + (biased & 0x3f803f80U); }

  __device__ Word word_at(unsigned term, Index i) const {
    const auto* own = reinterpret_cast<const std::byte*>(memory_.words) +
                      sizeof(Word) * (Depth > 1 ? lane_index() : lane_index() & (half - 1));
    return reinterpret_cast<const Word*>(own + term)[i * kWarpThreads];
  }

  // A thread copies a piece at a time, which is kStretchStep words of one stretch.
  // Returns where a piece starts in its stretch, or -1 if no term reads it.
  __device__ int locate_piece(int piece, Stretch& stretch) const {
    const int number = piece * reciprocal_ >> kReciprocalBits;
    stretch = memory_.stretches[number];
    const int start = (piece - number * pieces_each_) * kStretchStep;
    return start < half + stretch.spread ? start : -1;
  }

  // Returns whether a sample was too large for a pass of two sections.
  template <int Sections>
  __device__ bool copy_stretches(int time) {
    // The loads of so many pieces are in flight together.
    constexpr int kAtOnce = Channels ? 1 : 3;
    Word beyond = 0;
#pragma unroll 1
    for (auto first = static_cast<int>(threadIdx.x); first < pieces_; first += kAtOnce * kBlockThreads) {
      if constexpr (Channels) {
        beyond |= write_boxcars<Sections>(first, time);
      } else {
        uint2 codes[kAtOnce][2 * Sections] = {};
        bool wanted[kAtOnce];
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) wanted[i] = load(first + i * kBlockThreads, time, codes[i]);
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) {
          if (wanted[i]) beyond |= write_sums(first + i * kBlockThreads, codes[i]);
        }
      }
    }
    return beyond != 0;
  }

  // Reads a piece's codes in each half of the pass's sections. Returns false if no term reads them.
  template <int Halves>
  __device__ bool load(int piece, int time, uint2 (&codes)[Halves]) const {
    if (piece >= pieces_) return false;
    Stretch stretch;
    const int start = locate_piece(piece, stretch);
    if (start < 0) return false;
#pragma unroll
    for (int i = 0; i < Halves; ++i) {
      const unsigned place = stretch.back + (time + start + 0U) / kStretchStep + i * half / kStretchStep;
      codes[i] = __ldg(reinterpret_cast<const uint2*>(sources_) +
                       (stretch.ring.offset + umin(place, place - stretch.ring.length)));
    }
    return true;
  }

  // Writes a piece whose words take their bytes from these.
  __device__ void write_bytes(int piece, uint2 byte0, uint2 byte1, uint2 byte2, uint2 byte3) {
    // Four lanes in eight write their second 16 bytes first, so that no two meet in a bank.
    const int swap = lane_index() / 4 % 2;
#pragma unroll
    for (int turn = 0; turn < 2; ++turn) {
      const auto four = [&](uint2 bytes) { return turn != swap ? bytes.y : bytes.x; };
      const Word low_front = __byte_perm(four(byte0), four(byte1), 0x5140);
      const Word low_back = __byte_perm(four(byte0), four(byte1), 0x7362);
      const Word high_front = __byte_perm(four(byte2), four(byte3), 0x5140);
      const Word high_back = __byte_perm(four(byte2), four(byte3), 0x7362);
      memory_.words[2 * piece + (turn ^ swap)] = {
          __byte_perm(low_front, high_front, 0x5410), __byte_perm(low_front, high_front, 0x7632),
          __byte_perm(low_back, high_back, 0x5410), __byte_perm(low_back, high_back, 0x7632)};
    }
  }

  __device__ static Word top_bits(uint2 some, uint2 more) {
    return (some.x | some.y | more.x | more.y) & 0x80808080U;
  }

  // These three return bits that are set if a sample did not fit.
  __device__ Word write_sums(int piece, const uint2 (&codes)[4]) {
    write_bytes(piece, codes[0], codes[2], codes[1], codes[3]);
    return top_bits(codes[0], codes[1]) | top_bits(codes[2], codes[3]);
  }

  __device__ Word write_sums(int piece, const uint2 (&codes)[2]) {
    constexpr Word kHighBits = 0x01010101U * kLinearSums;
    if (top_bits(codes[0], codes[1]) == 0) {
      write_bytes(piece, codes[0], {kHighBits, kHighBits}, codes[1], {kHighBits, kHighBits});
      return 0;
    }
#pragma unroll 1
    for (int i = 0; i < kStretchStep; ++i) {
      const auto value = [i](uint2 eight) {
        return sum_value(static_cast<SumCode>(__byte_perm(eight.x, eight.y, i))) + kBias;
      };
      reinterpret_cast<Word*>(memory_.words)[piece * kStretchStep + i] =
          split(word_of(value(codes[0]), value(codes[1])));
    }
    return 0;
  }

  template <int Sections>
  __device__ Word write_boxcars(int piece, int time) {
    Stretch stretch;
    const int start = locate_piece(piece, stretch);
    if (start < 0) return 0;
    const int age = first_age_ - time - start + stretch.back;
    uint3 codes[2 * Sections];
#pragma unroll
    for (int i = 0; i < 2 * Sections; ++i) codes[i] = read_codes(stretch.ring, age - i * half);
    Packed<Word, kStretchStep> words = boxcars(codes[0], codes[1]);
    Word beyond = 0;
    if constexpr (Sections == 2) {
      const Packed<Word, kStretchStep> later = boxcars(codes[2], codes[3]);
#pragma unroll
      for (int i = 0; i < kStretchStep; ++i) {
        beyond |= (words.values[i] ^ in_both(kBias)) | (later.values[i] ^ in_both(kBias));
        words.values[i] = __byte_perm(words.values[i], later.values[i], 0x6240);
      }
    } else {
      for (Word& word : words.values)
        word = split(__vminu2(__vmaxu2(word, in_both(kBias - kSumLimit)), in_both(kBias + kSumLimit)));
    }
    reinterpret_cast<Packed<Word, kStretchStep>*>(memory_.words)[piece] = words;
    return beyond & 0xff80ff80U;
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

  // The boxcars of those codes, plus kBias, in the two halves of a section.
  __device__ Packed<Word, kStretchStep> boxcars(uint3 earlier, uint3 later) const {
    const auto value = [&](unsigned earlier_codes, unsigned later_codes, int byte) {
      return word_of(memory_.values[earlier_codes >> 8 * byte & 255],
                     memory_.values[later_codes >> 8 * byte & 255]);
    };
    Word oldest = value(earlier.z, later.z, 0);
    Word older = value(earlier.z, later.z, 1);
    Packed<Word, kStretchStep> sums;
#pragma unroll
    for (int i = 0; i < kStretchStep; ++i) {
      const Word now = i < 4 ? value(earlier.x, later.x, i) : value(earlier.y, later.y, i - 4);
      sums.values[i] = (boxcar_of(level_) > 2 ? oldest : in_both(kValueBias)) + older + now;
      oldest = older;
      older = now;
    }
    return sums;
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
