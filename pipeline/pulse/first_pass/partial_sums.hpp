#pragma once

// The first pass of the pulse search: sub-band dedispersion as tables of rows.
//
//   cleaned -> boxcar -> channels -> groups -> ... -> parts -> quarters, halves and the whole band
//                        \______________ stored _____________/    searched, and never stored
//
// A row is one band at one DM on one rung, and is a sum of delayed rows of the stage before. Each stored row
// keeps the tail of its past that is still to be read, so no sum is made twice. All sums are 16-bit integers:
// a stage adds at most kMaxTerms rows, each clamped so that the sum fits.

#include <cstring>

#include "pipeline/pulse/cleaning/cleaning.hpp"
#include "pipeline/pulse/history.hpp"

namespace beamsift {

constexpr int kMaxTerms = 16;
constexpr int kRowLimit = 32767 / kMaxTerms;
constexpr int kPartLimit = 32767 / kParts;
constexpr int kInputShift = 4;
constexpr int kMaxTile = 256;
// The first pass reports the best of each cell of this many rows and samples.
constexpr int kCellSize = 16;

// The boxcar is linear, so it is applied to the channels, once, in place of to every DM.
BEAMSIFT_KERNEL inline int boxcar_of(int rung) { return rung == 0 ? 2 : 3; }

// Rows are summed a tile at a time.
BEAMSIFT_KERNEL inline int tile_of(int span, int rung) {
  return span >> rung < kMaxTile ? span >> rung : kMaxTile;
}

BEAMSIFT_KERNEL inline std::int16_t narrowed(int sum, int shift, int limit) {
  return static_cast<std::int16_t>(clamp_to((sum + (1 << shift >> 1)) >> shift, limit));
}

// Tails and spans are whole numbers of this many samples.
constexpr int kRowAlignment = 16;

// A stored row is its tail from earlier spans, and then this span. Only the tail outlives the span.
struct RowPlace {
  std::uint32_t offset;
  std::uint32_t kept;  // the offset among the tails
  int tail;

  BEAMSIFT_KERNEL std::uint32_t start() const { return offset + tail; }
};

// The offset of the first sample to add: a row's start, less a delay.
using Term = std::uint32_t;

struct SumRow {
  int first_term;
  std::uint8_t terms;
  std::uint8_t rung;
  // Of a searched row: the parts in its band, and its first cell.
  std::uint8_t first_part;
  std::uint8_t end_part;
  int cell;
  RowPlace place;  // of a stored row
};

// The stored rows of a few beams, for one span.
struct RowStore {
  std::int16_t* samples;
  Index beam_samples;
  std::int16_t* tails;
  Index beam_tails;
  int beams;
  int span;
  Index span_index;

  BEAMSIFT_KERNEL std::int16_t* of(Index beam) const { return samples + beam * beam_samples; }
  BEAMSIFT_KERNEL std::int16_t* tails_of(Index beam) const { return tails + beam * beam_tails; }
};

// Halves a cleaned span level by level. Each level goes to the history, and gives its rung's channel rows.
// Past the end of the data, those rows get zeros, from `first_rung` up.
struct Descent {
  SpanSamples cleaned;
  SpanSamples coarser;  // room for the other levels, one after another
  std::int16_t* edges;  // [beam][rung][channel]: the last two samples of the span before
  History history;
  RowStore store;
  const RowPlace* channel_rows;  // [rung][channel]
  int first_rung;

  BEAMSIFT_KERNEL bool past_end() const { return store.span_index * store.span >= history.end; }
  BEAMSIFT_KERNEL std::int16_t* level(Index beam, int rung, Index channel) const {
    return rung == 0 ? cleaned.row(beam, channel)
                     : coarser.row(beam, channel) + store.span - (store.span >> (rung - 1));
  }
  BEAMSIFT_KERNEL std::int16_t* edge(Index beam, int rung, Index channel) const {
    return edges + 2 * ((beam * history.level_count + rung) * history.channels + channel);
  }
};

BEAMSIFT_KERNEL inline std::int16_t boxcar(int rung, std::int16_t oldest, std::int16_t older,
                                           std::int16_t now) {
  const int sum =
      (boxcar_of(rung) > 2 ? zero_if_absent(oldest) : 0) + zero_if_absent(older) + zero_if_absent(now);
  return narrowed(sum, kInputShift, kRowLimit);
}

struct RowStage {
  RowStore store;
  const SumRow* rows;
  const Term* terms;
  Range row_range;
  int shift;
  int limit;
};

// What a searched row has measured of its own noise.
struct RowNoise {
  float mean;
  float variance;
};

// What counts as noise in one tile of a row.
struct TileClip {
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

// Judges one tile of a row against the noise of the tiles before it. Its sums are integers, so their order
// does not matter.
class TileGate {
 public:
  BEAMSIFT_KERNEL TileGate(RowNoise noise, float white_variance)
      : noise_{noise.mean, fmaxf(noise.variance, white_variance)}, sigma_(sqrtf(noise_.variance)) {
    // A tile of squares at this reach fits 31 bits.
    const float reach = fminf(4 * sigma_ + 1, 2800);
    const std::int16_t centre = bounded(rintf(noise.mean));
    const auto beside = [centre](float distance) { return bounded(static_cast<float>(centre) + distance); };
    clip_ = {centre, beside(-reach), beside(reach), beside(reach / 4)};
  }

  BEAMSIFT_KERNEL TileClip clip() const { return clip_; }

  // Takes the sums of the distances, and of their squares.
  BEAMSIFT_KERNEL RowNoise learn(int sum, int squares, int tile, Index seen) {
    constexpr float kMeanMemory = 128;
    constexpr float kVarianceMemory = 1024;
    const auto count = static_cast<float>(tile);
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
  BEAMSIFT_KERNEL std::uint64_t key(int value, Index row, int time) const {
    const float snr = fmaxf((static_cast<float>(value) - noise_.mean) / sigma_, 1);
    std::uint32_t bits = 0;
    memcpy(&bits, &snr, sizeof(bits));
    return std::uint64_t{bits} << 32 | static_cast<std::uint64_t>(row * kCellSize + time % kCellSize);
  }

 private:
  BEAMSIFT_KERNEL static std::int16_t bounded(float value) {
    return static_cast<std::int16_t>(clamp_to(static_cast<int>(value), 32767));
  }

  RowNoise noise_;
  float sigma_;
  TileClip clip_{};
};

// Sums the last stage, and keeps in each cell the key of its best sample above `seed_snr`.
struct RowSearch {
  RowStage stage;
  Index row_count;         // on all rungs
  RowNoise* noise;         // [beam][row]
  const int* live;         // [beam][part]
  float channel_variance;  // what a channel of white noise adds, for each sample of the boxcar
  float seed_snr;
  std::uint64_t* cells;  // [beam][cell]
  Index cell_count;

  // The noise is never taken to be less, or a row would flood when data return after a gap.
  BEAMSIFT_KERNEL float white_variance(Index beam, const SumRow& row) const {
    int channels = 0;
    for (int part = row.first_part; part < row.end_part; ++part) channels += live[beam * kParts + part];
    return channel_variance * static_cast<float>(boxcar_of(row.rung) * (channels > 0 ? channels : 1));
  }
};

}  // namespace beamsift
