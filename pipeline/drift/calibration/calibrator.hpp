#pragma once

#include <span>
#include <vector>

#include "pipeline/device/arena.hpp"
#include "pipeline/drift/kernels.hpp"
#include "pipeline/drift/tile.hpp"

namespace beamsift {

// Turns one beam's samples of a tile and window into a plane of unit noise.
class DriftCalibrator {
 public:
  // Its arrays, sized for the widest tile.
  struct Workspace {
    static constexpr Index kBlankBatch = 4096;

    Workspace(const DriftPlan& plan, Index core_channels, Arena& arena);

    const std::byte** rows;
    Blank* blanks;
    int* singular;
    Calibration arrays{};  // only its pointers and the plan's constants are set
  };

  struct Usable {
    Index samples = 0;
    std::vector<Region> holes;  // stretches with no valid sample, other than masks and `missing`
  };

  DriftCalibrator(const DriftPlan& plan, const Workspace& work, std::unique_ptr<DriftKernels> kernels)
      : plan_(plan), kernels_(std::move(kernels)), work_(work) {}

  // Writes the tile's plane to `samples`, less the masks, the DC spikes and `missing`, and returns what is
  // left of its core. It has finished by then.
  Usable calibrate(const Tile& tile, const std::vector<const std::byte*>& rows,
                   std::span<const Region> missing, float* samples);

 private:
  std::vector<Blank> unusable_samples(const Tile& tile, std::span<const Region> missing) const;
  std::vector<Region> find_holes(const Tile& tile, const std::vector<Segment>& segments,
                                 const std::vector<Blank>& known);

  const DriftPlan& plan_;
  std::unique_ptr<DriftKernels> kernels_;
  DeviceQueue& queue_ = kernels_->queue;
  Workspace work_;
};

}  // namespace beamsift
