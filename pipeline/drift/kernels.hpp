#pragma once

// The interface between the drift search and a back end. gpu/drift/ and cpu/drift/ implement it.

#include "pipeline/device/device_queue.hpp"
#include "pipeline/drift/calibration/steady.hpp"
#include "pipeline/drift/first_pass/tree.hpp"
#include "pipeline/drift/fit/pedestal.hpp"
#include "pipeline/drift/fit/trials.hpp"

namespace beamsift {

// The loops that a back end supplies to the drift search. Calls follow the rules of DeviceQueue: they run in
// order, may return before they are done, and take pointers to the back end's memory. The header that defines
// an argument's type explains the arithmetic.
struct DriftKernels : Kernels {
  using Kernels::Kernels;

  // Applies Pedestal::subtract() to every row of the plane. The pedestals must not overlap.
  virtual void subtract(Plane plane, const Pedestal* pedestals, Index count) = 0;
  // Calibration, first step: writes `noise` for every segment of every row.
  virtual void measure_segments(const Calibration& calibration) = 0;
  // Runs bandpass_step() on every fit. Between two steps, the caller solves the systems.
  virtual void fit_bandpass(const Calibration& calibration, int step) = 0;
  // Writes every segment_misfit() of the finished fits to `misfits`.
  virtual void measure_misfits(const Calibration& calibration, float* misfits) = 0;
  // Runs SteadySpectrum::measure() on every bin.
  virtual void measure_steady(const SteadySpectrum& spectrum) = 0;
  // Applies SegmentScale to every segment in place, and adds the count of valid samples to `valid`.
  virtual void normalise(const Calibration& calibration) = 0;

  // First pass: fills every downsampling level from the plane.
  virtual void gather(const DriftLevels& levels) = 0;
  // Runs one stage of a Taylor tree. The last stage raises the keys of the cells, which start at zero.
  virtual void sum_tree(const TreeStage& stage) = 0;
  // Copies the cells that are local maxima to `maxima`, and zeroes the rest of it. Marks the seeded parts.
  virtual void keep_maxima(const std::uint64_t* cells, std::uint64_t* maxima, Zones zones) = 0;

  // Exact pass: writes `origins` and `strip_index`, and clears each grid's best key. The caller then fills
  // `strips` by a block reorder.
  virtual void index_strips(const Refinement& refinement) = 0;
  // Turns `strips` into the running sums `sums`.
  virtual void accumulate_strips(const Refinement& refinement) = 0;
  // Measures every trial. Writes each grid's best to `fits`, and that trial's sums to `row_sums`.
  virtual void run_trials(const Refinement& refinement) = 0;
  // Writes TrackSums::sum() over all rows for every track in each of its beams.
  virtual void sum_tracks(const TrackSums& sums) = 0;
};

}  // namespace beamsift
