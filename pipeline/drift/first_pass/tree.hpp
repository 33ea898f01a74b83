#pragma once

// The first pass of the drift search, as both back ends run it.
//
// Downsampling level j is the plane with its channels added in groups of 2^j. A Taylor tree sums each level
// along every straight track. Two sums over m rows join into two over 2m, where x is the column in which a
// track starts:
//
//     rows 0..m-1    [x]  drift d            [x]    drift d
//     rows m..2m-1   [x + d]  drift d        [x + d + 1]  drift d
//                    = drift 2d              = drift 2d + 1
//
// A stage does log2(radix) such joins in fast memory. Drift indices are signed and unbounded: a stage shifts
// its i-th input row by i times the input drift, which is called its shear, and makes `radix` output drifts
// from it. The last stage writes no sums. It offers those above the seed threshold to a table that keeps the
// best of each cell of eight channels. The local maxima among the cells become seeds.

#include <cmath>
#include <cstdint>
#include <cstring>

#include "pipeline/drift/first_pass/downsampling.hpp"

namespace beamsift {

// The most rows that one stage joins. A GPU thread holds a register for each, and 64 lets a window of 64
// spectra be summed without writing to memory.
constexpr int kMaxRadix = 64;
// Only the best track whose middle lies in a cell can seed in one round. Smaller cells would part closer
// tones sooner, and make the table larger. The size is a judgement; CellTrack gives a channel three bits.
constexpr int kCellChannels = 8;
// CellTrack has four bits for the level. The limit on a window keeps drift indices well within its 24 bits.
constexpr int kMaxDriftLevels = 16;
constexpr Index kMaxWindowSpectra = 65536;

// Packs a score and a payload into an integer that sorts as the score does, so that one atomic maximum picks
// the best score together with its payload.
BEAMSIFT_KERNEL inline std::uint64_t make_key(float score, std::uint32_t payload) {
  std::uint32_t bits = 0;
  memcpy(&bits, &score, sizeof(bits));
  bits = (bits >> 31) != 0 ? ~bits : bits | 0x80000000U;
  return std::uint64_t{bits} << 32 | payload;
}

// The best track of a cell. Its key holds the S/N in the upper 32 bits, and these members in the lower 32.
struct CellTrack {
  int level;    // 4 bits
  int columns;  // the box's width on that level, 1 or 2; 1 bit
  int drift;    // 24 bits
  int channel;  // of its middle, within the cell; 3 bits

  static constexpr int kDriftBias = 1 << 23;

  BEAMSIFT_KERNEL std::uint64_t key(float snr) const {
    return make_key(snr, static_cast<std::uint32_t>(level) << 28 | (columns - 1) << 27 |
                             (drift + kDriftBias) << 3 | channel);
  }
  BEAMSIFT_KERNEL static CellTrack of(std::uint64_t key) {
    return {static_cast<int>(key >> 28 & 15), static_cast<int>(key >> 27 & 1) + 1,
            static_cast<int>(key >> 3 & 0xffffff) - kDriftBias, static_cast<int>(key & 7)};
  }
  // The key's S/N, which must be positive.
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

// The argument of one stage. It joins `radix` blocks of rows into a group, for every column and input drift.
// Pointers are to the back end's memory.
struct TreeStage {
  const float* input;  // [block][input drift][column]; in the first stage a block is one row of the level
  float* output;       // [group][output drift][column]; null in the last stage
  int columns;
  int radix;
  int blocks;  // `radix` blocks make a group; those past the last are zeros
  bool first;  // the input is the level itself, which serves every input drift
  Range input_drifts;
  Range output_drifts;

  TreeShape shape;
  int level;
  float seed_snr;
  std::uint64_t* cells;  // the key of each cell of the packed zones; 0 if no track has passed
  Index cell_count;
  Zones zones;
  int guard;  // cells are needed this many channels beyond a searched zone, as rivals of the zone's own

  BEAMSIFT_KERNEL int groups() const { return (blocks + radix - 1) / radix; }
  BEAMSIFT_KERNEL const float* input_row(int block, int drift) const {
    return input + (first ? block : block * input_drifts.size() + drift - input_drifts.begin) * columns;
  }
  BEAMSIFT_KERNEL float* output_row(int group, int drift) const {
    return output + (group * output_drifts.size() + drift - output_drifts.begin) * columns;
  }

  // Whether any track that starts in those columns, at that shear, can have its middle in a cell that is
  // needed. Only the last stage skips work by this.
  BEAMSIFT_KERNEL bool wants(Range starts, int shear) const {
    if (output != nullptr) return true;
    constexpr Index kRounding = 4;  // columns, to cover the box's width and the truncations below
    const float share = static_cast<float>(shape.spectra - 1) / static_cast<float>(2 * shape.size);
    const auto to_middle = [&](int drift) { return static_cast<Index>(static_cast<float>(drift) * share); };
    const Range middles{starts.begin + to_middle(shear * radix), starts.end + to_middle((shear + 1) * radix)};
    const Range channels = middles.widened(kRounding).scaled(Index{1} << level);
    return zones.any_wanted(channels) && zones.any_searched(channels.widened(guard));
  }

  // The standard deviation, in noise, of a track's sum over a box of `width` columns.
  BEAMSIFT_KERNEL float sigma(int width) const {
    return sqrtf(static_cast<float>(shape.spectra) * static_cast<float>(width << level));
  }
  // The least such sum that seeds. One column of a higher level is two of the level below, which has tried
  // that box already, so it never seeds.
  BEAMSIFT_KERNEL float least_sum(int width) const {
    return width == 1 && level > 0 ? INFINITY : seed_snr * sigma(width);
  }

  // Calls keep_max(cell, key), which must be an atomic maximum, for the track whose `width` columns start at
  // `column` in row 0.
  template <class KeepMax>
  BEAMSIFT_KERNEL void offer(int column, int drift, int width, float sum, const KeepMax& keep_max) const {
    const CellTrack track{level, width, drift, 0};
    offer_at((Index{column} << level) + shape.to_middle(track), track, sum / sigma(width), keep_max);
  }
  // The same for a track whose middle channel is known.
  template <class KeepMax>
  BEAMSIFT_KERNEL void offer_at(Index middle, CellTrack track, float snr, const KeepMax& keep_max) const {
    if (middle < 0 || middle >= cell_count * kCellChannels) return;
    if ((zones.of(middle).wanted & zones.part_of(middle)) == 0) return;
    track.channel = static_cast<int>(middle % kCellChannels);
    keep_max(cells + middle / kCellChannels, track.key(snr));
  }
};

// How many cells on either side a track of that width competes with.
BEAMSIFT_KERNEL inline int rival_cells(int width) { return 1 + width / kCellChannels; }

// The cell's key, or 0 if a rival cell has a better one. Of equal keys, the first wins.
BEAMSIFT_KERNEL inline std::uint64_t local_maximum(const std::uint64_t* cells, Index count, Index cell) {
  const std::uint64_t key = cells[cell];
  if (key == 0) return 0;
  const Range near = Range{cell, cell + 1}.widened(rival_cells(CellTrack::of(key).width()));
  for (Index i = near.begin > 0 ? near.begin : 0; i < near.end && i < count; ++i) {
    if (cells[i] > key || (cells[i] == key && i < cell)) return 0;
  }
  return key;
}

// Writes one cell's entry of `maxima`. If the cell has a track, this calls add_part(&zone.seeded, part). A
// zone that is not searched may be packed beside one from elsewhere in the band. Its tracks may run on into
// that one, so they never seed.
template <class AddPart>
BEAMSIFT_KERNEL void keep_maximum(const std::uint64_t* cells, std::uint64_t* maxima, Zones zones, Index cell,
                                  const AddPart& add_part) {
  Zone& zone = zones.of(cell * kCellChannels);
  const bool seeds = cells[cell] != 0 && zone.searched;
  if (seeds) add_part(&zone.seeded, zones.part_of(cell * kCellChannels));
  maxima[cell] = seeds ? local_maximum(cells, zones.channels() / kCellChannels, cell) : 0;
}

}  // namespace beamsift
