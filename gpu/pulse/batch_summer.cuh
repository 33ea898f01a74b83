#pragma once

// Adds up the terms of a batch of partial sums, from the words that stretch_copier.cuh has laid out.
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

#include "gpu/pulse/stretch_copier.cuh"

namespace beamsift::gpu {

// Where each term of a sum starts in StretchCopier::words, in bytes.
struct alignas(16) SumTerms {
  std::uint16_t starts[kMaxTerms];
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

// Adds the sums of one pass.
template <int Depth>
class BatchSummer {
 public:
  static constexpr int kDepth = Depth;
  using Sums = Word[2][Depth];  // [section][word]

  // The totals of some words, and of their odd bytes.
  struct Totals {
    Word words;
    Word odd_bytes;

    __device__ void add(Word word) {
      words += word;
      odd_bytes += __byte_perm(word, 0, 0x4341);
    }
  };

  __device__ BatchSummer(const uint4* words, const SumTerms* terms, int half_section, int pass_sections)
      : half(Depth > 1 ? Depth * kWarpThreads : half_section),
        sections(pass_sections),
        active(Depth > 1 || lane_index() < half),
        words_(words),
        terms_(terms),
        own_(int{sizeof(Word)} * (Depth > 1 ? lane_index() : lane_index() & (half - 1))) {}

  // What is added to every sample of a term.
  __device__ int bias() const { return sections == 2 ? kLinearSums : kWideBias; }
  // The totals to start from, so that a sum of `count` terms has `offset` added to every sample instead.
  __device__ Totals start(int count, int offset) const {
    const Word first = in_both(offset - bias() * count);
    return {first - odd_weight() * first, first};
  }

  // Sets the pass's sections of `sums` to one of the batch's sums. `Count` is the batch's `terms`.
  template <int Count>
  __device__ void add(int sum, Totals start, Sums& sums) const {
    const auto terms =
        *reinterpret_cast<const Packed<Word, Count <= 4 ? 2 : (Count <= 8 ? 4 : 8)>*>(terms_ + sum);
    Totals totals[Depth];
    for (Totals& own : totals) own = start;
#pragma unroll
    for (int term = 0; term < Count; term += 2) {
      const Word* first = words_at(plus_half(terms.values[term / 2], 0, own_));
      const Word* second = words_at(plus_half(terms.values[term / 2], 1, own_));
      for (Index i = 0; i < Depth; ++i)
        totals[i].add(first[i * kWarpThreads] + (term + 1 < Count ? second[i * kWarpThreads] : 0));
    }
    separate(totals, sums);
  }

  // The same, by a slower way that needs little code.
  __device__ void add_slowly(int sum, int count, Totals start, Sums& sums) const {
    Totals totals[Depth];
    for (Totals& own : totals) own = start;
#pragma unroll 1
    for (int term = 0; term < count; ++term) {
      for (Index i = 0; i < Depth; ++i)
        totals[i].add(words_at(own_ + terms_[sum].starts[term])[i * kWarpThreads]);
    }
    separate(totals, sums);
  }

  // How much later in the section one half of a lane's word is than the lane's first sample.
  __device__ int time_of(int word, int which) const { return which * half + word * kWarpThreads; }

  int half;  // of a section
  int sections;
  bool active;

 private:
  // The total of the words counts the odd bytes 256 times. This much more makes that 0, or 128 for high bits.
  __device__ Word odd_weight() const { return sections == 2 ? -256 : -128; }

  __device__ void separate(const Totals (&totals)[Depth], Sums& sums) const {
    for (int i = 0; i < Depth; ++i) {
      sums[0][i] = totals[i].words + odd_weight() * totals[i].odd_bytes;
      sums[1][i] = totals[i].odd_bytes;
    }
  }

  __device__ const Word* words_at(int bytes) const {
    return reinterpret_cast<const Word*>(reinterpret_cast<const std::byte*>(words_) + bytes);
  }

  const uint4* words_;
  const SumTerms* terms_;
  int own_;  // where the lane's first word is in a term, in bytes
};

// For each of the beams, calls start_beam(beam), and then visit(summer, time) for each pass of the batch, in
// order. All threads of the block must call this.
template <class Shape, class Starter, class Visitor>
__device__ void for_each_pass(const SumStage& stage, int first_beam, int end_beam, const SumBatch& batch,
                              const Starter& start_beam, const Visitor& visit) {
  __shared__ StretchCopier<Shape> copier;
  __shared__ SumTerms all_terms[kBatchSums];
  static_assert(kMaxSection == 4 * 2 * kWarpThreads && Shape::kThreads >= 2 * kBatchSums && kMaxTerms == 16);
  // Two threads take each sum's terms, four at a time.
  const int sum = static_cast<int>(threadIdx.x) / 2;
  const auto fours = reinterpret_cast<const ushort4*>(stage.terms + batch.first_term) +
                     static_cast<Index>(sum * batch.term_pitch() / 4);
  const auto four_of = [&](int turn) { return 2 * turn + static_cast<int>(threadIdx.x) % 2; };
  const auto is_wanted = [&](int turn) { return sum < batch.sums && 4 * four_of(turn) < batch.terms; };
  ushort4 terms[2];
  for (int turn = 0; turn < 2; ++turn) terms[turn] = is_wanted(turn) ? fours[four_of(turn)] : ushort4{};
  const int pitch = copier.start(stage, batch);
  const auto start = [&](std::uint16_t bits) {
    return static_cast<std::uint16_t>((bits == Term::kNone ? Shape::kWords : Term{bits}.start(pitch)) *
                                      sizeof(Word));
  };
  for (int turn = 0; turn < 2 && is_wanted(turn); ++turn) {
    const ushort4 four = terms[turn];
    reinterpret_cast<ushort4*>(all_terms[sum].starts)[four_of(turn)] = {start(four.x), start(four.y),
                                                                        start(four.z), start(four.w)};
  }
  for (int beam = first_beam, time = 0; beam < end_beam;) {
    if (time == 0) start_beam(beam);
    const int sections = copier.copy_pass(stage.rings + beam * stage.beam_rings, time);
    if (copier.half == 4 * kWarpThreads) {
      visit(BatchSummer<4>(copier.words, all_terms, copier.half, sections), time);
    } else if (copier.half == 2 * kWarpThreads) {
      visit(BatchSummer<2>(copier.words, all_terms, copier.half, sections), time);
    } else {
      visit(BatchSummer<1>(copier.words, all_terms, copier.half, sections), time);
    }
    time += 2 * copier.half * sections;
    if (time < copier.length) continue;
    time = 0;
    ++beam;
  }
}

}  // namespace beamsift::gpu
