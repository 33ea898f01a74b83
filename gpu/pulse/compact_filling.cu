// The GPU's kernel for CompactFilling (pipeline/pulse/compact_history.hpp). Noise takes a short way, which
// gives the same blocks as pack_blocks() and unpack_block() in a third of the instructions.

#include "gpu/device/launch.cuh"
#include "gpu/device/packed.cuh"
#include "gpu/pulse/kernels.hpp"

namespace beamsift::gpu {
namespace {

using BlockSamples = int[kBlockSamples];

// An absent sample is far too large for pack_usual().
__device__ void read_cleaned(const std::int16_t* cleaned, BlockSamples& samples) {
  const auto pairs = *reinterpret_cast<const Packed<int, kBlockSamples / 2>*>(cleaned);
#pragma unroll
  for (int i = 0; i < kBlockSamples; ++i) samples[i] = __dp2a_lo(pairs.values[i / 2], 1 << i % 2 * 8, 0);
}

// Merges the samples of two blocks in pairs. Returns false if any is absent.
__device__ bool read_finer(const CompactHistory& compact, Index first, BlockSamples& samples) {
  Word present = ~0U;
#pragma unroll
  for (int block = 0; block < 2; ++block) {
    const PackedBlock packed = compact.blocks()[first + block];
    // This is merged_sample() for two.
    const int factor = step_of(compact.steps[first + block]) * kRootOfHalf;
    const int start = (1 << kMergedPlaces >> 1) - 2 * 8 * factor;
#pragma unroll
    for (int i = 0; i < kBlockSamples / 2; ++i) {
      const Word word = packed.words[i / 4];
      present &= word | word >> 1 | (word | word >> 1) >> 2;
      const Word pairs = (word & 0x0f0f0f0fU) + (word >> 4 & 0x0f0f0f0fU);
      samples[block * kBlockSamples / 2 + i] =
          (static_cast<int>(__byte_perm(pairs, 0, 0x4440 + i % 4)) * factor + start) >> kMergedPlaces;
    }
  }
  return (~present & 0x11111111U) == 0;
}

// Packs samples whose running total is rounded. Returns false, and writes nothing, if they are too large for
// that.
__device__ bool pack_usual(const BlockSamples& samples, PackedBlock& block, StepCode& code) {
  int lowest = 0;
  int highest = 0;
#pragma unroll
  for (const int sample : samples) {
    lowest = min(lowest, sample);
    highest = max(highest, sample);
  }
  const BlockStep step(min(max(highest, -lowest), BlockStep::kLimit));
  if (!step.carries) return false;
  // A nibble is the difference of two rounded totals, so each total counts in two neighbours.
  PackedBlock packed;
  int total = 1 << BlockStep::kPlaces >> 1;
#pragma unroll
  for (int word = 0; word < kBlockWords; ++word) {
    Word nibbles = 0x88888888U - (total >> BlockStep::kPlaces);
#pragma unroll
    for (int i = 0; i < kWordSamples; ++i) {
      total += samples[word * kWordSamples + i] * step.per_step;
      nibbles += (total >> BlockStep::kPlaces) * ((1U << 4 * i) - (16U << 4 * i));
    }
    packed.words[word] = nibbles;
  }
  block = packed;
  code = step.code;
  return true;
}

// Each thread writes one block. Consecutive threads have the blocks of one channel's chunk.
__global__ void fill_compact_kernel(CompactFilling filling) {
  const CompactHistory& compact = filling.compact;
  const int blocks = compact.chunk_blocks(filling.level);
  const auto row = static_cast<int>(thread_index() >> (__ffs(blocks) - 1));
  const int beam = row / filling.source.channels;
  if (beam >= filling.source.beams) return;
  const CompactFilling::Move move =
      filling.move_of(beam, row % filling.source.channels, static_cast<int>(thread_index() & (blocks - 1)));
  if (move.target < 0) return;
  BlockSamples samples;
  if (filling.level == 0) read_cleaned(move.cleaned, samples);
  const bool read = filling.level == 0 || read_finer(compact, move.finer, samples);
  if (!read || !pack_usual(samples, compact.blocks()[move.target], compact.steps[move.target]))
    filling.fill<1>(move);
}

}  // namespace

void GpuPulseKernels::fill_compact(const CompactFilling& filling) {
  const Index rows = Index{filling.source.beams} * filling.source.channels;
  launch(target_, rows * filling.compact.chunk_blocks(filling.level), fill_compact_kernel, filling);
}

}  // namespace beamsift::gpu
