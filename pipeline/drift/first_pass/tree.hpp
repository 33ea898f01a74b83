#pragma once

// The first pass of the drift search, as both back ends run it.
//
// Level j of the ladder is the plane with its channels added in groups of 2^j. A Taylor tree sums
// each level along every straight track. Two sums over m rows join into two over 2m:
//
//     rows 0..m-1    [x]  drift d            [x]    drift d
//     rows m..2m-1   [x + d]  drift d        [x + d + 1]  drift d
//                    = drift 2d              = drift 2d + 1
//
// A stage does log2(radix) such joins in fast memory. Drift indices are signed and unbounded: the
// first stage shears its rows by whole columns. The last stage writes no sums. It offers those above
// the seed threshold to a table that keeps the best of each cell of eight channels.

#include <cmath>
#include <cstdint>
#include <cstring>

#include "pipeline/drift/first_pass/downsampling.hpp"

namespace beamsift {

constexpr int kMaxRadix = 64;
constexpr int kCellChannels = 8;
constexpr int kMaxDriftLevels = 16;
constexpr Index kMaxWindowSpectra = 65536;

// Orders floats as unsigned integers, so that one atomic maximum picks a score and its payload.
BEAMSIFT_KERNEL inline std::uint64_t make_key(float score, std::uint32_t payload) {
  std::uint32_t bits = 0;
  memcpy(&bits, &score, sizeof(bits));
  bits = (bits >> 31) != 0 ? ~bits : bits | 0x80000000U;
  return std::uint64_t{bits} << 32 | payload;
}

// A cell's best track. Its key has the S/N above these fields.
struct CellTrack {
  int level;    // 4 bits
  int columns;  // of that level, 1 or 2; 1 bit
  int drift;    // 24 bits
  int channel;  // within the cell; 3 bits

  static constexpr int kDriftBias = 1 << 23;

  BEAMSIFT_KERNEL std::uint64_t key(float snr) const {
    return make_key(snr, static_cast<std::uint32_t>(level) << 28 | (columns - 1) << 27 |
                             (drift + kDriftBias) << 3 | channel);
  }
  BEAMSIFT_KERNEL static CellTrack of(std::uint64_t key) {
    return {static_cast<int>(key >> 28 & 15), static_cast<int>(key >> 27 & 1) + 1,
            static_cast<int>(key >> 3 & 0xffffff) - kDriftBias, static_cast<int>(key & 7)};
  }
  static float snr_of(std::uint64_t key) {
    const auto bits = static_cast<std::uint32_t>(key >> 32) & 0x7fffffffU;
    float snr = 0;
    memcpy(&snr, &bits, sizeof(snr));
    return snr;
  }

  BEAMSIFT_KERNEL int width() const { return columns << level; }
};

// Rows in a window, and in the tree over it: the next power of two. The extra rows are zeros.
struct TreeShape {
  int spectra;
  int size;

  // Columns crossed from the tree's first row to its last.
  BEAMSIFT_KERNEL Index crossed(int drift) const { return drift - floor_div(drift, size); }
  // Channels from a track's first channel in row 0 to its middle, halfway through the window.
  BEAMSIFT_KERNEL Index to_middle(const CellTrack& track) const {
    const Index channels = crossed(track.drift) * (Index{1} << track.level);
    return floor_div(channels * (spectra - 1) + Index{track.width()} * (size - 1), Index{2} * (size - 1));
  }
};

struct TreeStage {
  const float* input;  // [block][input drift][column]; a level has one row per block, whatever the drift
  float* output;       // [group][output drift][column]; null in the last stage
  int columns;
  int radix;
  int blocks;  // `radix` blocks make a group; those past the last are zeros
  bool first;
  Range input_drifts;
  Range output_drifts;

  TreeShape shape;
  int level;
  float seed_snr;
  std::uint64_t* cells;
  Index cell_count;
  Zones zones;
  int guard;  // cells are wanted this many channels beyond a searched zone, to compare its own with

  BEAMSIFT_KERNEL int groups() const { return (blocks + radix - 1) / radix; }
  BEAMSIFT_KERNEL const float* input_row(int block, int drift) const {
    return input + (first ? block : block * input_drifts.size() + drift - input_drifts.begin) * columns;
  }
  BEAMSIFT_KERNEL float* output_row(int group, int drift) const {
    return output + (group * output_drifts.size() + drift - output_drifts.begin) * columns;
  }

  // False if no cell is wanted of any track that starts in those columns, at that input drift.
  BEAMSIFT_KERNEL bool wants(Range starts, int shear) const {
    if (output != nullptr) return true;
    constexpr Index kRounding = 4;  // columns
    const float share = static_cast<float>(shape.spectra - 1) / static_cast<float>(2 * shape.size);
    const auto to_middle = [&](int drift) { return static_cast<Index>(static_cast<float>(drift) * share); };
    const Range middles{starts.begin + to_middle(shear * radix), starts.end + to_middle((shear + 1) * radix)};
    return zones.any_searched(middles.widened(kRounding).scaled(Index{1} << level).widened(guard));
  }

  // The noise in a sum over `width` columns.
  BEAMSIFT_KERNEL float sigma(int width) const {
    return sqrtf(static_cast<float>(shape.spectra) * static_cast<float>(width << level));
  }
  // The least sum that seeds. One column of a higher level is two of the level below, so it never does.
  BEAMSIFT_KERNEL float least_sum(int width) const {
    return width == 1 && level > 0 ? INFINITY : seed_snr * sigma(width);
  }

  // Calls keep_max(cell, key) for the track whose `width` columns start at `column` in row 0.
  template <class KeepMax>
  BEAMSIFT_KERNEL void offer(int column, int drift, int width, float sum, const KeepMax& keep_max) const {
    CellTrack track{level, width, drift, 0};
    const Index middle = (Index{column} << level) + shape.to_middle(track);
    if (middle < 0 || middle >= cell_count * kCellChannels) return;
    track.channel = static_cast<int>(middle % kCellChannels);
    keep_max(cells + middle / kCellChannels, track.key(sum / sigma(width)));
  }
};

// How many cells on either side a track of that width competes with.
BEAMSIFT_KERNEL inline int rival_cells(int width) { return 1 + width / kCellChannels; }

// The cell's key, or 0 if a cell within its track's width has a better one.
BEAMSIFT_KERNEL inline std::uint64_t local_maximum(const std::uint64_t* cells, Index count, Index cell) {
  const std::uint64_t key = cells[cell];
  if (key == 0) return 0;
  const Range near = Range{cell, cell + 1}.widened(rival_cells(CellTrack::of(key).width()));
  for (Index i = near.begin > 0 ? near.begin : 0; i < near.end && i < count; ++i) {
    if (cells[i] > key || (cells[i] == key && i < cell)) return 0;
  }
  return key;
}

// Tracks in a zone that is not searched may run on into one from elsewhere in the band, so they never seed.
BEAMSIFT_KERNEL inline void keep_maximum(const std::uint64_t* cells, std::uint64_t* maxima, Zones zones,
                                         Index cell) {
  Zone& zone = zones.of(cell * kCellChannels);
  const bool seeds = cells[cell] != 0 && zone.searched;
  if (seeds) zone.seeded = true;
  maxima[cell] = seeds ? local_maximum(cells, zones.channels() / kCellChannels, cell) : 0;
}

}  // namespace beamsift
