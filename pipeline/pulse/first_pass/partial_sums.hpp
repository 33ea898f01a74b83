#pragma once

// The first pass of the pulse search: sub-band dedispersion as tables of partials.
//
//   cleaned -> boxcar -> channels -> groups -> ... -> eighths -> quarters, halves and the whole band
//                        \______________ stored _____________/    searched, and never stored
//
// A partial is one band at one DM on one level, and is a sum of delayed partials of the stage before. Each
// stored partial keeps the carried of its past that is still to be read, so no sum is made twice. All sums
// are 16-bit integers: a stage adds at most kMaxTerms partials, each clamped so that the sum fits.

#include <cstring>

#include "pipeline/pulse/cleaning/cleaning.hpp"
#include "pipeline/pulse/history.hpp"

namespace beamsift {

constexpr int kMaxTerms = 16;
constexpr int kSumLimit = 32767 / kMaxTerms;
constexpr int kEighthLimit = 32767 / kEighths;
constexpr int kInputShift = 4;
constexpr int kMaxSection = 256;
// The first pass reports the best of each cell of this many partials and samples.
constexpr int kCellSize = 16;

// The boxcar is linear, so it is applied to the channels, once, in place of to every DM.
BEAMSIFT_KERNEL inline int boxcar_of(int level) { return level == 0 ? 2 : 3; }

// Partials are summed a section at a time.
BEAMSIFT_KERNEL inline int section_length(int chunk, int level) {
  return chunk >> level < kMaxSection ? chunk >> level : kMaxSection;
}

BEAMSIFT_KERNEL inline std::int16_t narrowed(int sum, int shift, int limit) {
  return static_cast<std::int16_t>(clamp_to((sum + (1 << shift >> 1)) >> shift, limit));
}

// Tails and chunks are whole numbers of this many samples.
constexpr int kSumAlignment = 16;

// A stored partial is its carried from earlier chunks, and then this chunk. Only the carried outlives the
// chunk.
struct SumPlace {
  std::uint32_t offset;
  std::uint32_t carried_offset;  // the offset among the carried
  int carried;

  BEAMSIFT_KERNEL std::uint32_t start() const { return offset + carried; }
};

// The offset of the first sample to add: a partial's start, less a delay.
using Term = std::uint32_t;

struct PartialSum {
  int first_term;
  std::uint8_t terms;
  std::uint8_t level;
  // Of a searched partial: the eighths in its band, and its first cell.
  std::uint8_t first_eighth;
  std::uint8_t end_eighth;
  int cell;
  SumPlace place;  // of a stored partial
};

// The stored partials of a few beams, for one chunk.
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
};

// Halves a cleaned chunk level by level. Each level goes to the history, and gives its level's channel
// partials. Past the end of the data, those partials get zeros, from `first_level` up.
struct ChunkDownsampling {
  ChunkSamples cleaned;
  ChunkSamples coarser;  // room for the other levels, one after another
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

BEAMSIFT_KERNEL inline std::int16_t boxcar(int level, std::int16_t oldest, std::int16_t older,
                                           std::int16_t now) {
  const int sum =
      (boxcar_of(level) > 2 ? zero_if_absent(oldest) : 0) + zero_if_absent(older) + zero_if_absent(now);
  return narrowed(sum, kInputShift, kSumLimit);
}

struct SumStage {
  SumStore store;
  const PartialSum* partials;
  const Term* terms;
  Range range;
  int shift;
  int limit;
};

// What a searched partial has measured of its own noise.
struct SumNoise {
  float mean;
  float variance;
};

// What counts as noise in one section of a partial.
struct NoiseClip {
  std::int16_t centre;
  std::int16_t low;
  std::int16_t high;
  std::int16_t ordinary;

  // Noise is as often low as high, but pulses are only high, so one counts as an ordinary sample.
  // All in 16 bits, which a processor takes twice as many of.
  BEAMSIFT_KERNEL std::int16_t distance(std::int16_t value) const {
    const std::int16_t kept = value > high ? ordinary : (value < low ? low : value);
    return static_cast<std::int16_t>(kept - centre);
  }
};

// Judges one section of a partial against the noise of the sections before it. Its sums are integers, so
// their order does not matter.
class NoiseGate {
 public:
  BEAMSIFT_KERNEL NoiseGate(SumNoise noise, float white_variance)
      : noise_{noise.mean, fmaxf(noise.variance, white_variance)}, sigma_(sqrtf(noise_.variance)) {
    // A section of squares at this reach fits 31 bits.
    const float reach = fminf(4 * sigma_ + 1, 2800);
    const std::int16_t centre = bounded(rintf(noise.mean));
    const auto beside = [centre](float distance) { return bounded(static_cast<float>(centre) + distance); };
    clip_ = {centre, beside(-reach), beside(reach), beside(reach / 4)};
  }

  BEAMSIFT_KERNEL NoiseClip clip() const { return clip_; }

  // Takes the sums of the distances, and of their squares.
  BEAMSIFT_KERNEL SumNoise learn(int sum, int squares, int section, Index seen) {
    constexpr float kMeanMemory = 128;
    constexpr float kVarianceMemory = 1024;
    const auto count = static_cast<float>(section);
    const float offset = static_cast<float>(sum) / count;
    noise_.mean += fminf(1, count / kMeanMemory) * (static_cast<float>(clip_.centre) + offset - noise_.mean);
    const float moved = noise_.mean - static_cast<float>(clip_.centre);
    const float variance = static_cast<float>(squares) / count - moved * (2 * offset - moved);
    const float memory = fminf(kVarianceMemory, static_cast<float>(seen) + count + kMeanMemory / 4);
    return {noise_.mean, noise_.variance + count / memory * (variance - noise_.variance)};
  }

  BEAMSIFT_KERNEL int threshold(float snr) const {
    return static_cast<int>(fminf(noise_.mean + snr * sigma_, 32767));
  }

  // Orders by S/N.
  BEAMSIFT_KERNEL std::uint64_t key(int value, Index partial, int time) const {
    const float snr = fmaxf((static_cast<float>(value) - noise_.mean) / sigma_, 1);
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
  NoiseClip clip_{};
};

// Sums the last stage, and keeps in each cell the key of its best sample above `seed_snr`.
struct SumSearch {
  SumStage stage;
  Index partial_count;     // on all levels
  SumNoise* noise;         // [beam][partial]
  const int* live;         // [beam][eighth]
  float channel_variance;  // what a channel of white noise adds, for each sample of the boxcar
  float seed_snr;
  std::uint64_t* cells;  // [beam][cell]
  Index cell_count;

  // The noise is never taken to be less, or a partial would flood when data return after a gap.
  BEAMSIFT_KERNEL float white_variance(Index beam, const PartialSum& partial) const {
    int channels = 0;
    for (int eighth = partial.first_eighth; eighth < partial.end_eighth; ++eighth)
      channels += live[beam * kEighths + eighth];
    return channel_variance * static_cast<float>(boxcar_of(partial.level) * (channels > 0 ? channels : 1));
  }
};

}  // namespace beamsift
