#pragma once

// The first pass of the pulse search, as both back ends run it. It dedisperses each chunk at every trial DM,
// in stages:
//
//     cleaned -> boxcar -> channels -> ... -> groups -> eighths -> quarters, halves and the whole band
//                                               |
//                                               +--------------> narrow bands
//                          \______________ stored ____________/    searched, and never stored
//
// A partial sum, or `partial` in the code, is the time series of some neighbouring channels, dedispersed at
// one DM, on one downsampling level. It adds a few partial sums of an earlier stage, which are its terms,
// each with its own delay. A narrow band needs few DMs, so many later sums share each earlier one.
//
// A delayed term reaches back before the chunk. So each stored partial sum keeps its last samples for the
// next chunks, and no sum is made twice. Those are its carried samples. A sum with few of them lies in
// scratch memory that the beams use in turn, and copies them in and out:
//
//     [ carried samples | this chunk ]
//                       ^ start          a term with a delay of d reads from start - d
//
// A sum with many stays where it is, as a ring of whole chunks. Its first section is repeated after its end,
// so that any section can be read in one piece:
//
//     [ chunk 3 | chunk 4 | chunk 2 | the start of chunk 3 ]
//
// The last stage compares its sums with their own running noise, and reports only the peaks. All sums are
// 16-bit integers. All pointers here are to the back end's memory. SumPlan (sum_plan.hpp) and SumLayout
// (sum_layout.hpp) make the tables.

#include <climits>
#include <cstring>

#include "pipeline/pulse/cleaning/cleaning.hpp"
#include "pipeline/pulse/history.hpp"

namespace beamsift {

// A partial sum has at most kMaxTerms terms, and a searched one at most kEighths. Stored sums are clamped to
// these limits, so that the next stage cannot overflow 16 bits.
constexpr int kMaxTerms = 16;
constexpr int kSumLimit = 32767 / kMaxTerms;
constexpr int kEighthLimit = 32767 / kEighths;
// The channels' boxcars drop this many bits, which leaves 8 counts to one standard deviation of a sample.
constexpr int kInputShift = 4;
// A partial sum is computed, and its noise updated, in sections of up to this many consecutive samples.
constexpr int kMaxSection = 256;
// The first pass reports only the best peak of each cell, which is this many neighbouring DMs by this many
// samples.
constexpr int kCellSize = 16;

// The width of a level's boxcar, in its samples. A boxcar is linear, so it is applied once to the channels,
// and not to every DM.
BEAMSIFT_KERNEL inline int boxcar_of(int level) { return level == 0 ? 2 : 3; }

// The samples in each section, on that level.
BEAMSIFT_KERNEL inline int section_length(int chunk, int level) {
  return chunk >> level < kMaxSection ? chunk >> level : kMaxSection;
}

// Divides a sum by 2^shift, rounds it, and clamps it to +-limit.
BEAMSIFT_KERNEL inline std::int16_t narrowed(int sum, int shift, int limit) {
  return static_cast<std::int16_t>(clamp_to((sum + (1 << shift >> 1)) >> shift, limit));
}

// A partial sum's carried samples, and its chunk, are multiples of this many samples, so that vectors can
// copy them.
constexpr int kSumAlignment = 16;

// A stored partial sum of one beam, delayed by some samples. A ring has `ring_chunks` chunks, from `offset`
// in SumStore::carried. Any other sum has 0, and its chunk starts at `offset` in SumStore::samples.
struct Term {
  std::uint32_t offset;
  std::uint32_t ring_chunks;
  int delay;
};

// Where a stored partial sum lies.
struct SumPlace {
  Term start;                    // with no delay
  std::uint32_t carried_offset;  // in SumStore::carried
  int carried;                   // how many samples it copies to and from there; 0 for a ring
};

// Steps through a term's samples of one chunk.
struct SumCursor {
  std::int16_t* samples;
  int left;  // until the end of the ring
  int ring;  // the ring's length

  BEAMSIFT_KERNEL void advance(int count) {
    const int step = count < left ? count : count - ring;
    samples += step;
    left -= step;
  }
  // Whether this is the first chunk of a ring, whose first section must be repeated at `samples + ring`.
  BEAMSIFT_KERNEL bool starts_ring() const { return left == ring; }
};

// One entry of a stage's table. Its terms are `terms` entries of SumStage::terms, from `first_term`.
struct PartialSum {
  int first_term;
  std::uint8_t terms;
  std::uint8_t level;
  // These four are for a searched sum: the eighths of the band that it touches, the cell of its first
  // samples, and the variance that white noise gives it for each channel that is in use in those eighths.
  std::uint8_t first_eighth;
  std::uint8_t end_eighth;
  int cell;
  float channel_variance;
  SumPlace place;  // for a stored sum
};

// The stored partial sums of a group of beams, for one chunk. `samples` is scratch that the groups use in
// turn, and only `carried` outlives the chunk. Both are [beam][partial sum][time], with the strides that
// follow them.
struct SumStore {
  std::int16_t* samples;
  Index beam_samples;
  std::int16_t* carried;
  Index beam_carried;
  int beams;
  int chunk;
  Index chunk_index;

  BEAMSIFT_KERNEL std::int16_t* of(Index beam) const { return samples + beam * beam_samples; }
  BEAMSIFT_KERNEL std::int16_t* carried_of(Index beam) const { return carried + beam * beam_carried; }
  // The first sample of a term on that level.
  BEAMSIFT_KERNEL SumCursor cursor(Index beam, Term term, int level) const {
    if (term.ring_chunks == 0) return {of(beam) + term.offset - term.delay, INT_MAX, 0};
    const int length = chunk >> level;
    const int ring = static_cast<int>(term.ring_chunks) * length;
    // No observation has over 2^31 chunks (plan.cpp), and a 32-bit division is much the faster.
    const auto newest = static_cast<int>(static_cast<std::uint32_t>(chunk_index) % term.ring_chunks) * length;
    const int first = newest - term.delay + (newest < term.delay ? ring : 0);
    return {carried_of(beam) + term.offset + first, ring - first, ring};
  }
};

// The first step. It halves a cleaned chunk's time resolution level by level, and writes each level to the
// history. It also writes each channel's boxcar on each level, as the partial sums that the first stage
// reads. Past the end of the data it only writes zeros to those, on the levels from `first_level` up.
struct ChunkDownsampling {
  ChunkSamples cleaned;
  ChunkSamples coarser;  // scratch for levels 1 and up, which follow each other in a channel's row
  std::int16_t* edges;   // [beam][level][channel]: the last two samples of the chunk before
  History history;
  SumStore store;
  const SumPlace* channel_places;  // [level][channel]
  int first_level;

  BEAMSIFT_KERNEL bool past_end() const { return store.chunk_index * store.chunk >= history.end; }
  BEAMSIFT_KERNEL std::int16_t* samples(Index beam, int level, Index channel) const {
    return level == 0 ? cleaned.row(beam, channel)
                      : coarser.row(beam, channel) + store.chunk - (store.chunk >> (level - 1));
  }
  BEAMSIFT_KERNEL std::int16_t* edge(Index beam, int level, Index channel) const {
    return edges + 2 * ((beam * history.level_count + level) * history.channels + channel);
  }
};

// One sample of a channel's partial sum, from the channel's three latest samples.
BEAMSIFT_KERNEL inline std::int16_t boxcar(int level, std::int16_t oldest, std::int16_t older,
                                           std::int16_t now) {
  const int sum =
      (boxcar_of(level) > 2 ? zero_if_absent(oldest) : 0) + zero_if_absent(older) + zero_if_absent(now);
  return narrowed(sum, kInputShift, kSumLimit);
}

// One stage's work: the entries `range` of `partials`, for every beam of the store. A stored stage narrows
// its sums with `shift` and `limit`.
struct SumStage {
  SumStore store;
  const PartialSum* partials;
  const Term* terms;
  Range range;
  int shift;
  int limit;
};

// The running mean and variance of a searched partial sum, in counts.
struct SumNoise {
  float mean;
  float variance;
};

// Keeps pulses out of the noise estimate of one section. Samples from `low` to `high` count as they are.
struct NoiseClip {
  std::int16_t centre;
  std::int16_t low;
  std::int16_t high;
  std::int16_t ordinary;

  // A sample's clipped distance from `centre`. Noise is as often low as high, but a pulse is only high. So a
  // low outlier is clamped, and a high one counts as an `ordinary` sample. The arithmetic is 16-bit, so that
  // a vector takes twice as many samples.
  BEAMSIFT_KERNEL std::int16_t distance(std::int16_t value) const {
    const std::int16_t kept = value > high ? ordinary : (value < low ? low : value);
    return static_cast<std::int16_t>(kept - centre);
  }
};

// The totals of a section's clipped distances and of their squares, and its highest sample.
struct SectionTotals {
  int distances;
  int squares;
  int highest;
};

// Gives one section of a searched partial sum its clip and its threshold, from the noise of the sections
// before it. The section's totals are integers, so the order in which a back end adds them does not matter.
class NoiseGate {
 public:
  NoiseGate() = default;
  BEAMSIFT_KERNEL NoiseGate(SumNoise noise, float white_variance)
      : noise_{noise.mean, greater(noise.variance, white_variance)}, sigma_(sqrtf(noise_.variance)) {
    // At the largest reach, the squares of a section fit 31 bits: 256 * 2800^2 < 2^31.
    const float reach = lesser(4 * sigma_ + 1, 2800);
    const std::int16_t centre = bounded(rintf(noise.mean));
    const auto beside = [centre](float distance) { return bounded(static_cast<float>(centre) + distance); };
    clip_ = {centre, beside(-reach), beside(reach), beside(reach / 4)};
  }

  BEAMSIFT_KERNEL NoiseClip clip() const { return clip_; }

  // Takes the totals of the section's clipped distances and of their squares, and returns the noise for the
  // next section. The section has `section` samples, and `seen` came before it. This also moves the gate's
  // own mean, so call it before threshold() and key().
  BEAMSIFT_KERNEL SumNoise learn(int sum, int squares, int section, Index seen) {
    constexpr float kMeanMemory = 128;
    constexpr float kVarianceMemory = 1024;
    const auto count = static_cast<float>(section);
    const float offset = static_cast<float>(sum) / count;
    noise_.mean += lesser(1, count / kMeanMemory) * (static_cast<float>(clip_.centre) + offset - noise_.mean);
    const float moved = noise_.mean - static_cast<float>(clip_.centre);
    const float variance = static_cast<float>(squares) / count - moved * (2 * offset - moved);
    const float memory = lesser(kVarianceMemory, static_cast<float>(seen) + count + kMeanMemory / 4);
    return {noise_.mean, noise_.variance + count / memory * (variance - noise_.variance)};
  }

  BEAMSIFT_KERNEL int threshold(float snr) const {
    return static_cast<int>(lesser(noise_.mean + snr * sigma_, 32767));
  }

  // Packs a peak's S/N, its partial sum and its time within the cell, so that the larger key has the higher
  // S/N.
  BEAMSIFT_KERNEL std::uint64_t key(int value, Index partial, int time) const {
    const float snr = greater((static_cast<float>(value) - noise_.mean) / sigma_, 1);
    std::uint32_t bits = 0;
    memcpy(&bits, &snr, sizeof(bits));
    return std::uint64_t{bits} << 32 | static_cast<std::uint64_t>(partial * kCellSize + time % kCellSize);
  }

 private:
  BEAMSIFT_KERNEL static std::int16_t bounded(float value) {
    return static_cast<std::int16_t>(clamp_to(static_cast<int>(value), 32767));
  }

  SumNoise noise_;
  float sigma_;
  NoiseClip clip_;
};

// The last stage's work. Each cell gets the key of its best sample above `seed_snr`. The cells must start as
// zeros.
struct SumSearch {
  SumStage stage;
  Index partial_count;  // on all levels
  const int* by_delay;  // a copy of SumPlan::by_delay
  SumNoise* noise;      // [beam][partial]
  const int* live;      // [beam][eighth]: how many of its channels are in use
  float seed_snr;
  std::uint64_t* cells;  // [beam][cell]
  Index cell_count;

  // The variance that white noise gives a searched sum. Its noise is never taken to be less, or the sum would
  // give a flood of seeds when data return after a gap.
  BEAMSIFT_KERNEL float white_variance(Index beam, const PartialSum& partial) const {
    int channels = 0;
    for (int eighth = partial.first_eighth; eighth < partial.end_eighth; ++eighth)
      channels += live[beam * kEighths + eighth];
    return partial.channel_variance * static_cast<float>(channels > 0 ? channels : 1);
  }
};

}  // namespace beamsift
