#pragma once

#include "pipeline/device/device_queue.hpp"
#include "pipeline/drift/calibration/bandpass.hpp"
#include "pipeline/drift/first_pass/tree.hpp"
#include "pipeline/drift/fit/pedestal.hpp"
#include "pipeline/drift/fit/trials.hpp"

namespace beamsift {

// The loops that a back end supplies to the drift search. Each argument's type documents its operation.
struct DriftKernels : Kernels {
  using Kernels::Kernels;

  // The pedestals do not overlap.
  virtual void subtract(Plane plane, const Pedestal* pedestals, Index count) = 0;
  virtual void measure_segments(const Calibration& calibration) = 0;
  virtual void fit_bandpass(const Calibration& calibration, int step) = 0;
  virtual void normalise(const Calibration& calibration) = 0;

  virtual void gather(const DriftLevels& levels) = 0;
  virtual void sum_tree(const TreeStage& stage) = 0;
  // Copies the cells that are local maxima to `maxima`, and zeroes the rest of it. Marks the seeded zones.
  virtual void keep_maxima(const std::uint64_t* cells, std::uint64_t* maxima, Zones zones) = 0;

  // Also clears each grid's best key.
  virtual void index_strips(const Refinement& refinement) = 0;
  virtual void accumulate_strips(const Refinement& refinement) = 0;
  // Writes the best trial of each grid, and its sum in each row.
  virtual void run_trials(const Refinement& refinement) = 0;
  virtual void sum_tracks(const TrackSums& sums) = 0;
};

}  // namespace beamsift
