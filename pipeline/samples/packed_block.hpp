#pragma once

// Cleaned samples (encoding.hpp) in 4.25 bits each. A block of 32 consecutive samples shares one step, which
// is a seventh of the largest. Each sample is a nibble: 8 plus its count of steps, or 0 if it is absent.
//
// In noise the step is about a third of a deviation, and plain rounding would add 1% to the variance of every
// sum. So the block's running total is rounded, and a sample is the difference of two such totals. The errors
// inside a boxcar then cancel, and only those at its ends and at the ends of blocks are left.

#include "pipeline/core/range.hpp"
#include "pipeline/samples/encoding.hpp"

namespace beamsift {

constexpr int kWordSamples = 8;
constexpr int kBlockWords = 4;
constexpr int kBlockSamples = kBlockWords * kWordSamples;

// The earliest sample is in the lowest bits.
struct alignas(16) PackedBlock {
  std::uint32_t words[kBlockWords];
};

// A block's step. In noise, one code's is 8% more than the last one's.
using StepCode = std::uint8_t;
constexpr int kSampleSteps = 7;
BEAMSIFT_KERNEL constexpr int step_of(StepCode code) { return 1 + code * code / 14; }

// How a block is rounded, if its largest sample has that size.
struct BlockStep {
  static constexpr int kLimit = kSampleSteps * step_of(255) - 1;  // of the size
  // The reciprocal of a step has this many binary places. It is a little low, so no total is a tie.
  static constexpr int kPlaces = 22;

  BEAMSIFT_KERNEL explicit BlockStep(int largest) : code(code_above(largest / kSampleSteps)) {}
  // The first code whose step is larger than `step`.
  BEAMSIFT_KERNEL static StepCode code_above(int step) {
    return static_cast<StepCode>(ceilf(sqrtf(static_cast<float>(step * 14))));
  }

  StepCode code;
  int per_step = ((1 << kPlaces) - 1) / step_of(code);
  // Beside a bright sample, running totals would turn noise into rare whole steps, and so add to it.
  bool carries = step_of(code) <= kHistorySigma;
};

// Packs consecutive blocks of 16-bit samples, which may be kAbsent. Each loop takes all the blocks, so that a
// CPU can overlap their waits.
template <int Blocks>
BEAMSIFT_KERNEL void pack_blocks(const std::int16_t* samples, PackedBlock* blocks, StepCode* codes) {
  constexpr int kPlaces = BlockStep::kPlaces;
  int values[Blocks][kBlockSamples];
  int largest[Blocks];
  for (int block = 0; block < Blocks; ++block) {
    int most = 0;
    for (int i = 0; i < kBlockSamples; ++i) {
      const int value = values[block][i] =
          clamp_to(zero_if_absent(samples[block * kBlockSamples + i]), BlockStep::kLimit);
      most = std::max(most, value < 0 ? -value : value);
    }
    largest[block] = most;
  }
  int totals[Blocks][kBlockSamples];
  int per_step[Blocks];
  bool carries[Blocks];
  for (int block = 0; block < Blocks; ++block) {
    const BlockStep step(largest[block]);
    codes[block] = step.code;
    per_step[block] = step.per_step;
    carries[block] = step.carries;
    int total = 0;
    for (int i = 0; i < kBlockSamples; ++i) {
      totals[block][i] = total;
      total += values[block][i];
    }
  }
  std::uint8_t nibbles[Blocks * kBlockSamples];
  for (int block = 0; block < Blocks; ++block) {
    const int carried = carries[block] ? per_step[block] : 0;
    for (int i = 0; i < kBlockSamples; ++i) {
      const int fraction = (totals[block][i] * carried + (1 << (kPlaces - 1))) & ((1 << kPlaces) - 1);
      const int steps = (fraction + values[block][i] * per_step[block]) >> kPlaces;
      nibbles[block * kBlockSamples + i] =
          static_cast<std::uint8_t>(samples[block * kBlockSamples + i] == kAbsent ? 0 : 8 + steps);
    }
  }
  std::uint8_t bytes[Blocks * sizeof(PackedBlock)];
  for (std::size_t i = 0; i < sizeof(bytes); ++i)
    bytes[i] = static_cast<std::uint8_t>(nibbles[2 * i] | nibbles[2 * i + 1] << 4);
  PackedBlock packed[Blocks];
  memcpy(packed, bytes, sizeof(bytes));
  for (int block = 0; block < Blocks; ++block) blocks[block] = packed[block];
}

// The total of a word's samples, in steps. Those that are absent add nothing.
BEAMSIFT_KERNEL inline int steps_in(std::uint32_t word) {
  const std::uint32_t pairs = word | word << 1;
  const std::uint32_t filled = word | (~(pairs | pairs << 2) & 0x88888888U);
  return static_cast<int>(((filled & 0x0f0f0f0fU) + (filled >> 4 & 0x0f0f0f0fU)) * 0x01010101U >> 24) -
         8 * kWordSamples;
}

// 2^halvings samples of a word, from its sample `first`, as a word in which the others are absent.
BEAMSIFT_KERNEL inline std::uint32_t word_part(std::uint32_t word, int first, int halvings) {
  return word >> 4 * first & 0xffffffffU >> (32 - (4 << halvings));
}

// The root of a half, with kMergedPlaces binary places.
constexpr int kMergedPlaces = 13;
constexpr int kRootOfHalf = 5793;

// The total of 2^halvings consecutive samples, as one sample with the same noise. merge_pair() does that for
// two. An int has room for the total of a word.
template <class Total>
BEAMSIFT_KERNEL int merged_sample(Total total, int halvings) {
  // The other factor is a little under 1, so that no total is a tie.
  const int places = kMergedPlaces + halvings / 2;
  const Total merged =
      (total * (halvings % 2 != 0 ? kRootOfHalf : (1 << kMergedPlaces) - 1) + (Total{1} << (places - 1))) >>
      places;
  return clamp_to(static_cast<int>(merged), kHistoryLimit);
}

// The same for up to a word of samples. It is kAbsent if they all are.
BEAMSIFT_KERNEL inline std::int16_t unpack_sample(std::uint32_t word, int first, int halvings, int step) {
  const std::uint32_t part = word_part(word, first, halvings);
  const int total = (halvings == 0 ? static_cast<int>(part) - 8 : steps_in(part)) * step;
  const int sample = halvings == 0 ? total : merged_sample(total, halvings);
  return part == 0 ? kAbsent : static_cast<std::int16_t>(sample);
}

// Unpacks a block into one sample for each 2^Halvings.
template <int Halvings>
BEAMSIFT_KERNEL void unpack_block(PackedBlock block, StepCode code, std::int16_t* samples) {
  constexpr int kEach = kWordSamples >> Halvings;
  std::uint32_t words[kBlockWords * kEach];
  for (int i = 0; i < kBlockWords * kEach; ++i) words[i] = block.words[i / kEach];
  for (int i = 0; i < kBlockWords * kEach; ++i)
    samples[i] = unpack_sample(words[i], i % kEach << Halvings, Halvings, step_of(code));
}

}  // namespace beamsift
