#pragma once

// The first step of the first pass (partial_sums.hpp). It halves a cleaned chunk's time resolution level by
// level, and writes each level twice:
//
//     cleaned -+-> level 0 -+-> level 1 -+-> ...      as samples, to the plain history, for the fits
//              |            |            |
//              +-> boxcar   +-> boxcar   +-> ...      as SumCodes, to a ring for each channel, for the sums
//
// So the sums never read the history, and a chunk can be searched while the fits erase pulses of the chunk
// before. All pointers are to the back end's memory.

#include "pipeline/pulse/first_pass/partial_sums.hpp"

namespace beamsift {

// The two newest samples of one channel on one level, with 0 for one that is absent.
struct alignas(4) BoxcarCarry {
  std::int16_t older;
  std::int16_t newer;
};

// The code of a boxcar whose 16-bit samples add up to `total`.
BEAMSIFT_KERNEL inline SumCode boxcar_code(int total) {
  return sum_code((total + (1 << kInputShift >> 1)) >> kInputShift, kSumLimit);
}

struct ChunkDownsampling {
  // `coarser` has one sample for this many of `cleaned`.
  static constexpr int kScratchShare = 8;

  ChunkSamples cleaned;
  ChunkSamples coarser;  // scratch
  History history;       // it has no levels if the fits use a compact one
  SumCode* rings;        // these three are as in SumStage
  Index beam_rings;
  Index first_spectrum;
  const SumRing* boxcars;  // [level]: the first channel's ring, which the others follow
  BoxcarCarry* carries;    // [beam][channel][level]; they start as zeros
  int level_count;

  // Whether the chunk is past the end of the data. Its boxcars are then 0, and nothing else is read or
  // written.
  BEAMSIFT_KERNEL bool is_empty() const { return first_spectrum >= history.end; }
  // This is for rings that are not woven into bundles.
  SumCode* boxcar_ring(Index beam, int level, Index channel) const {
    return rings + beam * beam_rings + boxcars[level].start() + channel * boxcars[level].length;
  }
};

}  // namespace beamsift
