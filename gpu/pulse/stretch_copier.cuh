#pragma once

// Copies the stretches of a batch of partial sums (pipeline/pulse/first_pass/partial_sums.hpp) into one
// thread block's shared memory, where batch_summer.cuh adds them up.
//
// That work is limited by reading shared memory, so a word there holds four bytes of seven bits. If those
// were neighbours in time, most delays would not be whole words. So they are half a section apart, and a term
// may start at any word. In noise, one pass takes two sections. If a sample needs more bits, or the chunk has
// no more sections, it takes one:
//
//     word i of a stretch     byte 0           byte 1              byte 2           byte 3
//     two sections            sample i         i + 2 half          i + half         i + 3 half
//     one section             its low bits     sample i's high     its low bits     (i + half)'s high
//
// A thread copies a piece at a time, which is kStretchStep words. Even lanes take the pieces of one stretch,
// and odd lanes those of the next. With kStretchPadding between the two, their writes meet in no bank.

#include "gpu/device/launch.cuh"
#include "gpu/pulse/packed.cuh"
#include "pipeline/pulse/first_pass/partial_sums.hpp"

namespace beamsift::gpu {

// The size of a block and of its memory. `Blocks` of them fit one multiprocessor of an H100, which leaves
// each thread the registers to have the loads of `AtOnce` pieces in flight together.
template <int Threads, int Words, int Blocks, int AtOnce>
struct BatchShape {
  static constexpr int kThreads = Threads;
  static constexpr int kWarps = Threads / kWarpThreads;
  static constexpr int kWords = Words;
  static constexpr int kBlocks = Blocks;
  static constexpr int kAtOnce = AtOnce;
  // Each of these has a thread to set it up.
  static_assert(Threads >= kBatchStretches);
  static_assert(Threads >= kMaxSection / 2);
};

// In a pass of one section, a sample has this added. If it is linear, it then has kLinearSums in its high
// bits, and its SumCode in the low.
constexpr int kWideBias = kLinearSums + (kLinearSums << 7);

// A block has one, in its shared memory, which spares its registers. All its threads call each function
// together.
template <class Shape>
class StretchCopier {
 public:
  // Returns the words from one stretch to the next.
  __device__ int start(const SumStage& stage, const SumBatch& batch) {
    const auto own = static_cast<int>(threadIdx.x);
    const int own_half = section_length(stage.chunk, batch.level) / 2;
    const int pitch = own_half + batch.spread + kStretchPadding;
    const Index first_time = stage.first_spectrum >> batch.level;
    // The partner of an odd last stretch has no pieces.
    Stretch stretch{{}, 0, -own_half};
    if (own < batch.stretches) {
      stretch = stage.stretches[batch.first_stretch + own];
      stretch.back = stretch.ring.place(first_time - stretch.back);
    }
    if (own < kBatchStretches) {
      stretches_[own] = {
          {stretch.ring.offset * (SumRing::kUnit / kStretchStep), stretch.ring.length / kStretchStep},
          stretch.back / kStretchStep,
          (own_half + stretch.spread) / kStretchStep};
    }
    if (own < kMaxSection / 2) reinterpret_cast<Word*>(words)[Shape::kWords + own] = kZeroBytes;
    if (own > 0) return pitch;
    length = stage.chunk >> batch.level;
    half = own_half;
    const int pair_pieces = 2 * (pitch / kStretchStep);
    layout_ = {.half = half / kStretchStep,
               .pitch = pitch / 4,
               .pair_pieces = pair_pieces,
               .pieces = (batch.stretches + 1) / 2 * pair_pieces,
               .reciprocal = (1 << kReciprocalBits) / pair_pieces + 1};
    return pitch;
  }

  // Copies the pass that starts at `time` in the chunk, from one beam's rings, and returns how many sections
  // it has. It syncs the block before and after. The public arrays and values may be read once it has.
  __device__ int copy_pass(const SumCode* rings, int time) {
    __syncthreads();
    const int step = time / kStretchStep;
    if ((time & 2 * half) == 0 && length > 2 * half) {
      const Word beyond = copy_sums<2>(reinterpret_cast<const uint2*>(rings), step);
      if (__syncthreads_or(static_cast<int>(beyond)) == 0) return 2;
    }
    copy_sums<1>(reinterpret_cast<const uint2*>(rings), step);
    __syncthreads();
    return 1;
  }

  // The last kMaxSection / 2 words stand for samples of 0, in either kind of pass.
  uint4 words[(Shape::kWords + kMaxSection / 2) / 4];
  int length;  // of the chunk, in the level's samples
  int half;    // of a section

 private:
  static constexpr int kReciprocalBits = 20;  // enough to divide any piece's number exactly
  static constexpr Word kZeroBytes = 0x01010101U * kLinearSums;
  using PieceWords = Packed<Word, kStretchStep>;

  // A step is kStretchStep samples.
  struct alignas(16) Layout {
    int half;         // in steps
    int pitch;        // in `words`
    int pair_pieces;  // in two stretches
    int pieces;
    int reciprocal;  // of pair_pieces
  };
  // A Stretch in steps. It is at `place` in its ring at the start of the chunk.
  struct alignas(16) Steps {
    SumRing ring;
    int place;
    int length;
  };
  struct Piece {
    Steps stretch;
    int step;    // in its stretch
    int target;  // in `words`, or -1 if no term reads it
  };

  __device__ Piece locate(const Layout& layout, int number) const {
    const int pair = min(number, layout.pieces - 1) * layout.reciprocal >> kReciprocalBits;
    const int step = (number - pair * layout.pair_pieces) >> 1;
    const int which = 2 * pair + (lane_index() & 1);
    const Steps stretch = stretches_[which];
    return {stretch, step, step < stretch.length ? which * layout.pitch + 2 * step : -1};
  }

  __device__ void write(int target, const PieceWords& piece) {
    *reinterpret_cast<PieceWords*>(words + target) = piece;
  }

  // The word of one section, from two samples plus kWideBias.
  __device__ static Word split(Word biased) { return biased + (biased & 0x3f803f80U); }

  // Returns a value that is not 0 if the pass cannot have two sections.
  template <int Sections>
  __device__ Word copy_sums(const uint2* rings, int pass_step) {
    constexpr int kAtOnce = Sections == 2 ? Shape::kAtOnce : 2;
    const Layout layout = layout_;
    Word bits = 0;
#pragma unroll 1
    for (auto first = static_cast<int>(threadIdx.x); first < layout.pieces;
         first += kAtOnce * Shape::kThreads) {
      uint2 codes[kAtOnce][2 * Sections] = {};
      int targets[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const auto [stretch, step, target] = locate(layout, first + i * Shape::kThreads);
        targets[i] = target;
        const uint2* ring = in_registers(rings + stretch.ring.offset);
        for (int j = 0; j < 2 * Sections; ++j) {
          const unsigned place = stretch.place + pass_step + step + j * layout.half;
          if (target >= 0) codes[i][j] = __ldg(ring + umin(place, place - stretch.ring.length));
        }
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        if (targets[i] < 0) continue;
        for (const uint2 eight : codes[i]) bits |= eight.x | eight.y;
        write_sums(targets[i], codes[i]);
      }
    }
    return bits & 0x80808080U;
  }

  // The words that take their bytes from these.
  __device__ static PieceWords interleaved(uint2 byte0, uint2 byte1, uint2 byte2, uint2 byte3) {
    PieceWords piece;
#pragma unroll
    for (int i = 0; i < kStretchStep; i += 2) {
      const auto pairs = [i](uint2 some, uint2 more) {
        return __byte_perm(i < 4 ? some.x : some.y, i < 4 ? more.x : more.y, i % 4 == 0 ? 0x5140 : 0x7362);
      };
      piece.values[i] = __byte_perm(pairs(byte0, byte1), pairs(byte2, byte3), 0x5410);
      piece.values[i + 1] = __byte_perm(pairs(byte0, byte1), pairs(byte2, byte3), 0x7632);
    }
    return piece;
  }

  __device__ void write_sums(int target, const uint2 (&codes)[4]) {
    write(target, interleaved(codes[0], codes[2], codes[1], codes[3]));
  }

  __device__ void write_sums(int target, const uint2 (&codes)[2]) {
    constexpr uint2 kHighBits{kZeroBytes, kZeroBytes};
    if (((codes[0].x | codes[0].y | codes[1].x | codes[1].y) & 0x80808080U) == 0)
      return write(target, interleaved(codes[0], kHighBits, codes[1], kHighBits));
#pragma unroll 1
    for (int i = 0; i < kStretchStep; ++i) {
      const auto value = [i](uint2 eight) {
        return sum_value(static_cast<SumCode>(__byte_perm(eight.x, eight.y, i))) + kWideBias;
      };
      reinterpret_cast<Word*>(words + target)[i] = split(word_of(value(codes[0]), value(codes[1])));
    }
  }

  Layout layout_;
  Steps stretches_[kBatchStretches];
};

}  // namespace beamsift::gpu
