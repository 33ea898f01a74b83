#pragma once

// The first step of the drift search: from raw samples to noise of zero mean and unit standard deviation.

#include <span>
#include <vector>

#include "pipeline/device/arena.hpp"
#include "pipeline/drift/kernels.hpp"
#include "pipeline/drift/tile.hpp"

namespace beamsift {

// Calibrates one beam of one tile and window at a time, on one device queue and from one thread.
class DriftCalibrator {
 public:
  // The calibrator's arrays in the back end's memory, sized for the widest tile.
  struct Workspace {
    static constexpr Index kBlankBatch = 4096;  // blanks per upload; it does not affect results

    Workspace(const DriftPlan& plan, Index core_channels, Arena& arena);

    const std::byte** rows;
    Blank* blanks;
    int* singular;
    Calibration arrays{};  // only its pointers and the plan's constants are set
    Calibration again{};   // likewise, for the fits that are made again on flattened samples
    float* misfits;
    Index bin_capacity;
    int* bin_starts;
    SteadyBin* bins;
  };

  // What calibration left of a tile's core. A hole's spectra count from the start of the window.
  struct Usable {
    Index samples = 0;          // that are valid
    std::vector<Region> holes;  // segments with no valid sample, other than by masks and `missing`
  };

  // The plan, the workspace's memory and the kernels' queue must outlive the calibrator.
  DriftCalibrator(const DriftPlan& plan, const Workspace& work, std::unique_ptr<DriftKernels> kernels)
      : plan_(plan), kernels_(std::move(kernels)), work_(work) {}

  // Writes the tile's plane to `samples`, and returns when it is complete. `rows` has one pointer for each
  // spectrum of the window, to the raw samples of `tile.loaded` in the input's order. Those samples and the
  // plane are in the back end's memory. Masked channels, DC spikes and the regions `missing` become missing
  // samples. The regions are in spectra of the window and channels by rising frequency.
  Usable calibrate(const Tile& tile, const std::vector<const std::byte*>& rows,
                   std::span<const Region> missing, float* samples);

 private:
  // The fits that are made again. Each has a copy of the segments that it reads, with its own gains.
  struct Refits {
    BandLayout::Cut cut;
    std::vector<float> gains;
    std::vector<bool> replaced;  // [piece of the first cut]
  };

  Calibration fit(Calibration arrays, const BandLayout::Cut& cut);
  Refits plan_refits(const Calibration& first, const BandLayout::Cut& cut);
  std::vector<SteadyBin> measure_steady(Plane plane, const std::vector<int>& starts);
  void normalise(Calibration fitted, const std::vector<Segment>& segments);
  std::vector<Blank> unusable_samples(const Tile& tile, std::span<const Region> missing) const;
  std::vector<Region> find_holes(const Tile& tile, const std::vector<Segment>& segments,
                                 const std::vector<Blank>& known);

  const DriftPlan& plan_;
  std::unique_ptr<DriftKernels> kernels_;
  DeviceQueue& queue_ = kernels_->queue;
  Workspace work_;
};

}  // namespace beamsift
