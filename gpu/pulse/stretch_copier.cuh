#pragma once

// Copies the stretches of a batch of partial sums (pipeline/pulse/first_pass/partial_sums.hpp) into one
// thread block's shared memory, where batch_summer.cuh adds them up. A word there is one time of four strands
// (strands.cuh), and the stretches follow each other with no gap.
//
// In noise a sample has seven bits, and one pass takes all four strands. If any needs more, the pass is wide,
// and takes two strands at a time:
//
//                 byte 0                 byte 1           byte 2                  byte 3
//     usual       strand 0               strand 2         strand 1                strand 3
//     wide        the first's low bits   its high bits    the second's low bits   its high bits

#include "gpu/device/launch.cuh"
#include "gpu/pulse/strands.cuh"

namespace beamsift::gpu {

// In a wide pass, a sample has this added. If it is linear, it then has kLinearSums in its high bits, and its
// SumCode in the low.
constexpr int kWideBias = kLinearSums + (kLinearSums << 7);

// Some samples of a bundle that are in shared memory together.
struct SumPass {
  int time;  // of the first strand, in the chunk
  int length;
  unsigned strands;  // a bit for each that it has
  bool wide;

  __device__ bool has(int strand) const { return (strands >> strand & 1) != 0; }
  __device__ int time_of(Bundle bundle, int strand) const {
    return time + (bundle.woven ? 0 : strand * length);
  }
};

// A block of `Threads` has one, in its shared memory. All its threads call each function together.
template <int Threads>
class StretchCopier {
 public:
  // The passes will have `length` samples. The block must sync before it calls another function.
  __device__ void start(const SumStage& stage, const SumBatch& batch, int length) {
    static_assert(Threads >= kBatchStretches);
    static_assert(Threads >= kStoredPass);
    const auto own = static_cast<int>(threadIdx.x);
    if (own < kStoredPass) reinterpret_cast<Word*>(pieces)[kBatchWords + own] = 0x01010101U * kLinearSums;
    if (own >= batch.stretches) return;
    const Stretch stretch = stage.stretches[batch.first_stretch + own];
    const int first = (own * length + stretch.spreads_before) / kPiece;
    const int count = (length + stretch.spread) / kPiece;
    stretches_[own] = {stretch.ring.offset * (SumRing::kUnit / kPiece), stretch.ring.length / kPiece,
                       stretch.ring.place((stage.first_spectrum >> batch.level) - stretch.back) / kPiece,
                       static_cast<std::uint16_t>(first), static_cast<std::uint16_t>(count)};
    if (own + 1 < batch.stretches) return;
    stretch_count_ = batch.stretches;
    piece_count_ = first + count;
  }

  // Where a term starts in `pieces`, in bytes.
  __device__ int start_of(Term term) const {
    return int{sizeof(Word)} * (term.bits == Term::kNone
                                    ? kBatchWords
                                    : stretches_[term.stretch()].first * kPiece + term.shift());
  }

  // Copies all of the pass's strands from the bundle's rings, and returns whether any sample needs a wide
  // pass. No thread may still be reading the last pass.
  __device__ bool copy(const SumCode* rings, Bundle bundle, const SumPass& pass) {
    if (bundle.woven) {
      start_copies(reinterpret_cast<const uint4*>(rings), 0, pass.time / kPiece);
    } else {
      const int byte = lane_index() % kStrands;
      const int strand = pass.has(byte_of(byte)) ? byte_of(byte) : 0;
      start_copies(reinterpret_cast<const Word*>(rings), byte, pass.time_of(bundle, strand) / kPiece);
    }
    await_copies();
    __syncthreads();
    Word bits = 0;
    const int count = piece_count_;
    if (bundle.woven) {
#pragma unroll 4
      for (auto i = static_cast<int>(threadIdx.x); i < count; i += Threads) bits |= bits_in(pieces[i]);
    } else {
#pragma unroll 2
      for (auto i = static_cast<int>(threadIdx.x); i < count; i += Threads)
        bits |= bits_in(pieces[i] = weave(pieces[i]));
    }
    return __syncthreads_or(static_cast<int>(bits & 0x80808080U)) != 0;
  }

  // Turns what was just copied into the wide pass of strands 2 * pair and 2 * pair + 1.
  __device__ void widen(int pair) {
    auto* const words = reinterpret_cast<Word*>(pieces);
    const int count = piece_count_ * kPiece;
#pragma unroll 2
    for (auto i = static_cast<int>(threadIdx.x); i < count; i += Threads) {
      const Word codes = words[i] >> 8 * pair & 0x00ff00ffU;
      const auto value = [codes](int half) {
        return sum_value(static_cast<SumCode>(codes >> 16 * half)) + kWideBias;
      };
      const Word biased =
          (codes & 0x00800080U) == 0 ? codes + in_both(kWideBias - kLinearSums) : word_of(value(0), value(1));
      words[i] = biased + (biased & 0x3f803f80U);
    }
    __syncthreads();
  }

  // The last kStoredPass words stand for samples of 0, in either kind of pass. A searched pass is longer, but
  // all sums of a searched batch have equally many terms, so it never reads these.
  uint4 pieces[(kBatchWords + kStoredPass) / 4];

 private:
  static constexpr int kPiece = 4;  // the samples that a thread copies at once, in each strand

  // A Stretch in pieces. It is at `place` in its ring at the start of the chunk.
  struct alignas(16) Pieces {
    unsigned offset;
    int length;
    int place;
    std::uint16_t first;  // in `pieces`
    std::uint16_t count;
  };

  __device__ static Word bits_in(uint4 piece) { return piece.x | piece.y | piece.z | piece.w; }

  // Neighbouring lanes copy eight pieces of one stretch at a time. Each takes one `Part` of its piece, from
  // `time` pieces into the chunk.
  template <class Part>
  __device__ void start_copies(const Part* rings, int part, int time) {
    constexpr int kPartBytes = sizeof(Part);
    constexpr int kParts = sizeof(uint4) / kPartBytes;
    constexpr int kAbreast = 8;
    const auto thread = static_cast<int>(threadIdx.x) / kParts;
    const int count = stretch_count_;
#pragma unroll 1
    for (int i = thread / kAbreast; i < count; i += Threads / kParts / kAbreast) {
      const Pieces stretch = stretches_[i];
      const Part* ring = in_registers(rings + stretch.offset);
      Part* target = reinterpret_cast<Part*>(pieces + stretch.first + thread % kAbreast) + part;
      unsigned place = stretch.place + time + thread % kAbreast;
#pragma unroll 1
      for (int left = stretch.count - thread % kAbreast; left > 0; left -= 5 * kAbreast) {
#pragma unroll
        for (int j = 0; j < 5; ++j, place += kAbreast, target += kAbreast * kParts)
          start_copy(target, ring + umin(place, place - stretch.length), left > j * kAbreast);
      }
    }
  }

  int stretch_count_;
  int piece_count_;
  Pieces stretches_[kBatchStretches];
};

}  // namespace beamsift::gpu
