#pragma once

#include "pipeline/backend/arena.hpp"
#include "pipeline/drift/ladder.hpp"
#include "pipeline/drift/tile.hpp"
#include "pipeline/drift/track_sums.hpp"

namespace beamsift {

// The arrays of one lane, sized for the widest tile. With no memory it only measures itself.
struct Workspace {
  static constexpr Index kBlankBatch = 4096;
  static constexpr Index kGridBatch = 4096;
  static constexpr Index kTrackSumBatch = 1 << 18;

  Workspace(const DriftPlan& plan, Index core_channels, std::byte* memory);

  Blank* blanks;
  Pedestal* pedestals;

  Zone* zones;
  float* rungs;
  TreeScratch tree;
  std::uint64_t* cells;
  std::uint64_t* maxima;
  Index* scan;
  Index seed_capacity;
  Survivor* seeds;

  Index strip_capacity;  // blocks
  TrialGrid* grids;
  Index* offsets;
  int* origins;
  Index* strip_index;
  float* strips;
  RunningSum* sums;
  std::uint64_t* best;
  Fit* fits;
  TrialSums* row_sums;

  BoxTrack* tracks;
  int* track_beams;
  TrialSums* track_sums;

  Index bytes;
};

}  // namespace beamsift
