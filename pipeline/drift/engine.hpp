#pragma once

#include <span>
#include <vector>

#include "pipeline/backend/lane.hpp"
#include "pipeline/drift/track.hpp"
#include "pipeline/drift/workspace.hpp"

namespace beamsift {

// Puts a lane's operations together into the steps of the drift search. It holds one block at a
// time, as a calibrated plane; its callers speak in channels of the band.
class DriftEngine {
 public:
  // The lane's memory must hold a Workspace for the same plan and core size.
  DriftEngine(const DriftPlan& plan, Index core_channels, Lane& lane);

  const DriftPlan& plan() const { return plan_; }
  Plane plane() const { return plane_; }
  Index first_channel() const { return first_channel_; }

  struct Usable {
    Index samples = 0;
    std::vector<Region> holes;  // stretches with no valid sample, other than masks and `missing`
  };

  // Makes the plane from the tile's loaded samples, less the masks, the DC spikes and `missing`.
  // Returns what is left of the tile's core. The rows are not read after that.
  Usable calibrate(const Tile& tile, const std::vector<const std::byte*>& rows,
                   std::span<const Region> missing);

  // The first pass, for tracks whose middles lie in `zones`, which ascend. Adds to `dropped` the
  // seeds that there was no room for.
  std::vector<Seed> find_seeds(std::span<const Index> zones, Index& dropped);

  // The best trial of each grid. Anchors are columns of the plane. If asked for, its sums in each row
  // are appended to `row_sums`, a window's worth per grid.
  std::vector<Fit> best_trials(std::span<const TrialGrid> grids, std::vector<TrialSums>* row_sums = nullptr);

  void blank(std::span<const Blank> blanks);
  void level(std::span<const Pedestal> pedestals);

 private:
  std::vector<Blank> unusable_samples(const Tile& tile, std::span<const Region> missing) const;
  std::vector<Region> find_holes(const Tile& tile, const std::vector<Segment>& segments,
                                 const std::vector<Blank>& known);
  Plane gather(const std::vector<Index>& zones);
  void climb_ladder(Plane rung);
  void run_batch(const std::vector<TrialGrid>& grids, Index strip_blocks);

  const DriftPlan& plan_;
  Lane& lane_;
  Workspace work_;
  Plane plane_{};
  Index first_channel_ = 0;
};

}  // namespace beamsift
