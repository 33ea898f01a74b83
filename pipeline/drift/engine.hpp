#pragma once

#include <span>
#include <vector>

#include "pipeline/device/arena.hpp"
#include "pipeline/drift/first_pass/levels.hpp"
#include "pipeline/drift/kernels.hpp"
#include "pipeline/drift/tile.hpp"
#include "pipeline/drift/track.hpp"
#include "pipeline/samples/stack.hpp"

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
  float* levels;
  TreeScratch tree;
  std::uint64_t* cells;
  std::uint64_t* maxima;
  Index* scan;
  Index seed_capacity;
  Survivor* seeds;

  Index strip_capacity;  // blocks
  Refinement fit{};      // only its pointers are set
  TrackSums tracks{};    // likewise

  Index bytes;
};

// Puts a queue's operations together into the steps of the drift search. It holds one block at a
// time, as a calibrated plane; its callers speak in channels of the band.
class DriftEngine {
 public:
  // The queue's memory must hold a Workspace for the same plan and core size.
  DriftEngine(const DriftPlan& plan, Index core_channels, std::unique_ptr<DriftKernels> kernels)
      : plan_(plan), kernels_(std::move(kernels)), work_(plan, core_channels, queue_.memory()) {}

  const DriftPlan& plan() const { return plan_; }
  Plane plane() const { return plane_; }
  Index first_channel() const { return first_channel_; }

  // Goes on to a calibrated plane of that tile, which the search will change.
  void attach(const Tile& tile, float* samples);

  struct Seeding {
    std::vector<Seed> seeds;
    Index dropped;             // seeds that there was no room for
    std::vector<Index> quiet;  // zones in which no track passed the seed threshold, hidden or not
  };
  // The first pass, for tracks whose middles lie in `zones`, which ascend.
  Seeding find_seeds(std::span<const Index> zones);

  // The best trial of each grid. Anchors are columns of the plane. If asked for, its sums in each row
  // are appended to `row_sums`, a window's worth per grid.
  std::vector<Fit> best_trials(std::span<const TrialGrid> grids, std::vector<TrialSums>* row_sums = nullptr);

  struct Wanted {
    Hit hit;
    std::vector<int> beams;
  };
  // Each hit's track in each of its beams, which are planes of the attached tile. They must fit a batch.
  std::vector<TrialSums> sum_tracks(const Stack& beams, std::span<const Wanted> wanted);

  Blank box_around(const Track& track, double half, Range rows) const;
  void blank(std::span<const Blank> blanks);
  void subtract(std::span<const Pedestal> pedestals);

 private:
  DriftLevels gather(const std::vector<Index>& gathered, std::span<const Index> searched);
  void sum_levels(const DriftLevels& levels);
  void run_batch(const std::vector<TrialGrid>& grids, Index strip_blocks);

  const DriftPlan& plan_;
  std::unique_ptr<DriftKernels> kernels_;
  DeviceQueue& queue_ = kernels_->queue;
  Workspace work_;
  Plane plane_{};
  Index first_channel_ = 0;
};

}  // namespace beamsift
