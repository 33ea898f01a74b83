#pragma once

// The history: the recent cleaned samples, which the pulse search keeps in the back end's memory so that it
// can fit a pulse after the first pass has found it. This file has the layout, and series_sums.hpp has the
// fits' operations on it. All pointers are to the back end's memory, and own nothing.
//
// The history is kept at every downsampling level. A sample of level k covers 2^k spectra, and is an 8-bit
// Code (encoding.hpp). Each level has a ring for each channel, and the coarser levels reach further back:
//
//     level 0                            [######]
//     level 1                    [##############]
//     level 2    [##############################]
//                older                        now
//
// A longer dispersion delay comes with more smearing in each channel. So a track of any DM is held at a
// resolution that is well under its smearing.

#include "pipeline/core/range.hpp"
#include "pipeline/samples/encoding.hpp"

namespace beamsift {

// Where one level's rings lie. Sample t of the level is at place t % length of its ring.
struct HistoryLevel {
  Index offset;  // of the first ring, among one beam's samples
  int length;    // of a ring, in the level's samples; a whole number of chunks
  int pitch;     // from one channel's ring to the next
};

// A view of some beams' history at one moment, as [beam][level][channel][time], by rising frequency.
struct History {
  Code* samples;
  Index beam_samples;  // from one beam's start to the next
  const HistoryLevel* levels;
  int level_count;
  int beams;
  int channels;
  int chunk;  // in spectra
  Index end;  // the spectra stored so far
  int spare;  // so many of each ring's oldest spectra are not read, as the next chunks may replace them

  BEAMSIFT_KERNEL Code* ring(Index beam, int level, Index channel) const {
    return samples + beam * beam_samples + levels[level].offset + channel * levels[level].pitch;
  }
  // The samples of a level that may be read, counted from the start of the data.
  BEAMSIFT_KERNEL Range held(int level) const {
    const Index newest = end >> level;
    const Index length = levels[level].length - (spare >> level);
    return {newest > length ? newest - length : 0, newest};
  }
  // Where the newest chunk starts in a ring.
  BEAMSIFT_KERNEL int newest_chunk(int level) const {
    return static_cast<int>(((end - chunk) >> level) % levels[level].length);
  }
};

}  // namespace beamsift
