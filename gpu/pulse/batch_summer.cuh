#pragma once

// Adds up the terms of a batch of partial sums, from the words that stretch_copier.cuh has laid out.
//
// Two such words add without a carry from byte to byte. The total of the words, and the total of their odd
// bytes, then give two words of 16-bit sums. A warp adds one sum at a time, and a lane holds `Depth` times
// that lie a warp apart:
//
//                                        lane 0    lane 1    ...    lane 31
//     sums[0][0]    strands 0 and 1      time 0    1                31
//     sums[0][1]                         32        33               63
//     sums[1][0]    strands 2 and 3      0         1                31
//
// In a pass of under 32 samples, the spare lanes repeat others and are not `active`.

#include <type_traits>

#include "gpu/pulse/stretch_copier.cuh"

namespace beamsift::gpu {

// With this added to 16-bit sums, neither half of a word borrows from the other.
constexpr int kMiddle = 32768;

// Shared memory lets a multiprocessor of an H100 hold this many batches, so the kernels' registers should
// too.
constexpr int kBatchBlocks = 5;

// Where each term of a sum starts in StretchCopier::pieces, in bytes.
template <int Most>
struct alignas(16) SumTerms {
  std::uint16_t starts[Most];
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

// Adds the sums of one pass. They have at most `Most` terms.
template <int Depth, int Most>
class BatchSummer {
 public:
  static constexpr int kDepth = Depth;
  using Sums = Word[2][Depth];

  // The totals of some words, and of their odd bytes.
  struct Totals {
    Word words;
    Word odd_bytes;

    __device__ void add(Word word) {
      words += word;
      odd_bytes += __byte_perm(word, 0, 0x4341);
    }
  };

  __device__ BatchSummer(const uint4* pieces, const SumTerms<Most>* terms, const SumPass& its_pass)
      : pass(its_pass),
        active(Depth > 1 || lane_index() < pass.length),
        pieces_(pieces),
        terms_(terms),
        own_(int{sizeof(Word)} * (Depth > 1 ? lane_index() : lane_index() & (pass.length - 1))) {}

  // The pass's length, which the compiler knows unless it is short.
  __device__ int length() const { return Depth > 1 ? Depth * kWarpThreads : pass.length; }

  // The totals to start from, so that a sum of `count` terms has `offset` added to every sample.
  __device__ Totals start(int count, int offset) const {
    const Word first = in_both(offset - (pass.wide ? kWideBias : kLinearSums) * count);
    return {first - odd_weight() * first, first};
  }

  // Sets `sums` to one of the batch's sums. `Count` is the batch's `terms`. A wide pass has its two strands
  // in sums[0], until place() has been called.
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

  // Gives the strands of a wide pass their usual places.
  template <int Count>
  __device__ void place(Word (&sums)[2][Count]) const {
    for (int i = 0; i < Count; ++i) sums[1][i] = pass.wide ? sums[0][i] : sums[1][i];
  }

  const SumPass pass;
  const bool active;

 private:
  // The total of the words counts the odd bytes 256 times. This much more makes that 0, or 128 for high bits.
  __device__ Word odd_weight() const { return pass.wide ? -128 : -256; }

  __device__ void separate(const Totals (&totals)[Depth], Sums& sums) const {
    for (int i = 0; i < Depth; ++i) {
      sums[0][i] = totals[i].words + odd_weight() * totals[i].odd_bytes;
      sums[1][i] = totals[i].odd_bytes;
    }
  }

  __device__ const Word* words_at(int bytes) const {
    return reinterpret_cast<const Word*>(reinterpret_cast<const std::byte*>(pieces_) + bytes);
  }

  const uint4* pieces_;
  const SumTerms<Most>* terms_;
  int own_;  // where the lane's first word is in a term, in bytes
};

// Calls `visit` with the depth of a pass of that length, as a type.
template <int Longest, class Visitor>
__device__ void with_depth(int length, const Visitor& visit) {
  if constexpr (Longest > kWarpThreads) {
    if (length < Longest) return with_depth<Longest / 2>(length, visit);
  }
  visit(std::integral_constant<int, Longest / kWarpThreads>{});
}

// Calls visit(summer) for each pass of a bundle's batch from `time` to `end` of the chunk, in order. All
// threads of the block must call this. `visit` must sync the block once it has read all that it needs.
template <class Shape, class Visitor>
__device__ void for_each_pass(const SumStage& stage, const SumBatch& batch, Bundle bundle, int time, int end,
                              const Visitor& visit) {
  __shared__ StretchCopier<Shape::kThreads> copier;
  __shared__ SumTerms<Shape::kTerms> all_terms[kBatchSums];
  static_assert(Shape::kThreads >= 2 * kBatchSums);
  // Two threads take each sum's terms, four at a time.
  constexpr int kTurns = Shape::kTerms / 8;
  const int sum = static_cast<int>(threadIdx.x) / 2;
  const auto fours = reinterpret_cast<const Packed<Term, 4>*>(stage.terms + batch.first_term) +
                     static_cast<Index>(sum * batch.term_pitch() / 4);
  const auto four_of = [&](int turn) { return 2 * turn + static_cast<int>(threadIdx.x) % 2; };
  const auto is_wanted = [&](int turn) { return sum < batch.sums && 4 * four_of(turn) < batch.terms; };
  Packed<Term, 4> terms[kTurns];
  for (int turn = 0; turn < kTurns; ++turn)
    terms[turn] = is_wanted(turn) ? fours[four_of(turn)] : Packed<Term, 4>{};
  const int length = pass_length(stage.chunk, batch.level, Shape::kSearched);
  copier.start(stage, batch, length);
  __syncthreads();
  for (int turn = 0; turn < kTurns && is_wanted(turn); ++turn) {
    Packed<std::uint16_t, 4> starts;
    for (int i = 0; i < 4; ++i)
      starts.values[i] = static_cast<std::uint16_t>(copier.start_of(terms[turn].values[i]));
    reinterpret_cast<Packed<std::uint16_t, 4>*>(all_terms[sum].starts)[four_of(turn)] = starts;
  }

  const int step = bundle.woven ? length : min(kStrands * length, end - time);
  const unsigned strands = bundle.woven || step > 2 * length ? 15 : (step > length ? 3 : 1);
  for (int pair = 0;;) {
    SumPass pass{time, length, strands};
    pass.wide = copier.copy(stage.rings + bundle.first_beam * stage.beam_rings, bundle, pass);
    if (pass.wide) {
      copier.widen(pair);
      pass.strands &= 3U << 2 * pair;
    }
    with_depth<Shape::kSearched ? kMaxSection : kStoredPass>(length, [&](auto depth) {
      visit(BatchSummer<depth.value, Shape::kTerms>(copier.pieces, all_terms, pass));
    });
    pair = pass.wide && pair == 0 && strands > 3 ? 1 : 0;
    time += pair == 0 ? step : 0;
    if (time == end) return;
  }
}

}  // namespace beamsift::gpu
