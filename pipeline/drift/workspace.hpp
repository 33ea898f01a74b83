#pragma once

#include "pipeline/device/arena.hpp"
#include "pipeline/drift/first_pass/levels.hpp"
#include "pipeline/drift/fit/track_sums.hpp"
#include "pipeline/drift/tile.hpp"

namespace beamsift {

// The arrays of one queue, sized for the widest tile. With no memory it only measures itself.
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
