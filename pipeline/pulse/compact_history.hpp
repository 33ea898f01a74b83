#pragma once

// The compact history, which the fits use if the plain one (history.hpp) would not fit a beam's memory. It
// holds the same tracks in under a quarter of the bytes, for three reasons:
//
// - A sample takes 4.25 bits (packed_block.hpp).
// - A sample is on one downsampling level only. As it ages, it is merged with its neighbour and moves to the
//   next. A fit on a coarse level adds up the finer samples as it reads them.
// - A track is fitted when it reaches the lowest channel. So a channel is kept only for the delay that
//   remains below it, and for a wait.
//
//                          level 2          level 1    level 0
//     highest channel   [################][#########][#########]
//                                 [##########][#######][#######]
//                                          [#######][####][####]
//     lowest channel                                  [#][#][##]
//                       older                                now
//
// Each piece is a ring of whole chunks. The first pass writes level 0, so those rings have spare chunks for
// it to run ahead in. All pointers are to the back end's memory, and own nothing.

#include "pipeline/pulse/cleaning/cleaning.hpp"
#include "pipeline/pulse/history.hpp"
#include "pipeline/samples/packed_block.hpp"

namespace beamsift {

// One level of one channel, without any spare chunks.
struct alignas(16) CompactRing {
  Index first_block;  // among one beam's
  int youngest;       // the age of its newest chunk, in chunks
  int chunks;         // if this is 0, the coarser levels have none either
};

// A CompactRing with the spare chunks added. Chunk c of the data is at place c % slots.
struct PlacedRing : CompactRing {
  int slots;
};

// Consecutive samples of a channel, on the level that was asked for.
struct CompactRun {
  Index place;   // of the first of the stored samples that make them up, among all beams'; or -1 for none
  int halvings;  // each is made of 2^halvings stored samples
  Index count;
};

// A view of some beams' compact history at one moment.
struct CompactHistory {
  std::uint32_t* words;  // [beam][block][word]
  StepCode* steps;       // [beam][block]
  Index beam_blocks;
  const CompactRing* rings;  // [channel][level]
  int level_count;           // 0 if the fits use the plain history. A chunk has whole blocks on each level
  int chunk_bits;            // a chunk has 2^chunk_bits spectra
  int spare;                 // chunks in each ring of level 0
  Index chunks;              // stored so far

  BEAMSIFT_KERNEL PlacedRing ring(Index channel, int level) const {
    CompactRing own = rings[channel * level_count + level];
    const int spare_blocks = spare * chunk_blocks(0);
    own.first_block += (channel + (level > 0 ? 1 : 0)) * spare_blocks;
    return {own, own.chunks + (level > 0 ? 0 : spare)};
  }
  BEAMSIFT_KERNEL PackedBlock* blocks() const { return reinterpret_cast<PackedBlock*>(words); }
  BEAMSIFT_KERNEL int chunk_blocks(int level) const { return (1 << (chunk_bits - level)) / kBlockSamples; }

  // The view of the beams from that one on.
  CompactHistory from_beam(Index beam) const {
    CompactHistory rest = *this;
    rest.words += beam * beam_blocks * kBlockWords;
    rest.steps += beam * beam_blocks;
    return rest;
  }

  // The run that starts at a time on a level. Samples that have moved to a coarser level are not in it.
  BEAMSIFT_KERNEL CompactRun run_at(Index beam, Index channel, int level, Index time) const {
    if (time < 0) return {-1, 0, -time};
    const Index chunk = time >> (chunk_bits - level);
    const Index age = chunks - 1 - chunk;
    if (age < 0) return {-1, 0, Index{1} << 40};
    const Index into = time - (chunk << (chunk_bits - level));
    for (int own = 0; own <= level && own < level_count; ++own) {
      const PlacedRing held = ring(channel, own);
      if (age >= held.youngest + held.chunks) continue;
      const Index slot = slot_of(held, chunk);
      const Index ahead = std::min(age - held.youngest + 1, held.slots - slot);
      return {(beam * beam_blocks + held.first_block + slot * chunk_blocks(own)) * kBlockSamples +
                  (into << (level - own)),
              level - own, (ahead << (chunk_bits - level)) - into};
    }
    return {-1, 0, (1 << (chunk_bits - level)) - into};
  }

  // The 16-bit sample that is made of the 2^halvings stored ones from `place`.
  BEAMSIFT_KERNEL std::int16_t sample(Index place, int halvings) const {
    const Index first = place / kWordSamples;
    if (1 << halvings <= kWordSamples) {
      return unpack_sample(words[first], static_cast<int>(place % kWordSamples), halvings,
                           step_of(steps[first / kBlockWords]));
    }
    Index total = 0;
    std::uint32_t present = 0;
    for (Index word = first; word < first + (1 << halvings) / kWordSamples; ++word) {
      total += Index{steps_in(words[word])} * step_of(steps[word / kBlockWords]);
      present |= words[word];
    }
    return present == 0 ? kAbsent : static_cast<std::int16_t>(merged_sample(total, halvings));
  }

  // Makes every sample of a channel absent that overlaps the spectra.
  BEAMSIFT_KERNEL void erase(Index beam, Index channel, Range spectra) const {
    for (int level = 0; level < level_count; ++level) {
      const PlacedRing held = ring(channel, level);
      const Index end = chunks - held.youngest;
      const Index length = Index{held.slots} << (chunk_bits - level);
      const Range times =
          spectra.blocks(Index{1} << level)
              .within(Range{std::max<Index>(0, end - held.chunks), end}.scaled(1 << (chunk_bits - level)));
      std::uint32_t* const start = words + (beam * beam_blocks + held.first_block) * kBlockWords;
      for (Index time = times.begin; time < times.end; time = round_up(time + 1, kWordSamples)) {
        const Index count = std::min(times.end - time, kWordSamples - time % kWordSamples);
        start[time % length / kWordSamples] &=
            ~(0xffffffffU >> (32 - 4 * count) << 4 * (time % kWordSamples));
      }
    }
  }

  // Data have at most 2^40 spectra, so a chunk's number fits 32 bits, which a GPU divides far faster.
  BEAMSIFT_KERNEL static Index slot_of(const PlacedRing& held, Index chunk) {
    return static_cast<std::uint32_t>(chunk) % static_cast<std::uint32_t>(held.slots);
  }
};

// Gives one level of every channel its next chunk, which replaces its oldest. Level 0 takes the cleaned
// chunk, and each other level the oldest of the level before. So those others must be taken from the coarsest
// down.
struct CompactFilling {
  ChunkSamples source;     // only level 0 reads its samples
  CompactHistory compact;  // its `chunks` counts the new one
  int level;

  // Where a block of the chunk comes from, and where it goes. Blocks count through all beams.
  struct Move {
    const std::int16_t* cleaned;  // on level 0
    Index finer;                  // on the others: the first of two blocks
    Index target;                 // or -1 if the level takes nothing
  };

  BEAMSIFT_KERNEL Move move_of(Index beam, Index channel, int block) const {
    const PlacedRing own = compact.ring(channel, level);
    const Index chunk = compact.chunks - 1 - own.youngest;
    if (chunk < 0 || own.chunks == 0) return {nullptr, -1, -1};
    const auto first_block = [&](const PlacedRing& held, int its_level) {
      return beam * compact.beam_blocks + held.first_block +
             CompactHistory::slot_of(held, chunk) * compact.chunk_blocks(its_level);
    };
    const Index target = first_block(own, level) + block;
    if (level == 0) return {source.row(beam, channel) + Index{block} * kBlockSamples, -1, target};
    return {nullptr, first_block(compact.ring(channel, level - 1), level - 1) + Index{2} * block, target};
  }

  // Makes that move, and those of the blocks after it.
  template <int Blocks>
  BEAMSIFT_KERNEL void fill(const Move& move) const {
    if (move.target < 0) return;
    std::int16_t samples[Blocks * kBlockSamples];
    if (level == 0) {
      struct alignas(16) Samples {
        std::int16_t values[Blocks * kBlockSamples];
      };
      const Samples cleaned = *reinterpret_cast<const Samples*>(move.cleaned);
      for (int i = 0; i < Blocks * kBlockSamples; ++i) samples[i] = cleaned.values[i];
    } else {
      for (Index i = 0; i < Index{2} * Blocks; ++i)
        unpack_block<1>(compact.blocks()[move.finer + i], compact.steps[move.finer + i],
                        samples + i * kBlockSamples / 2);
    }
    pack_blocks<Blocks>(samples, compact.blocks() + move.target, compact.steps + move.target);
  }
};

}  // namespace beamsift
