#pragma once

// The interface between the pulse search and a back end. gpu/pulse/ and cpu/pulse/ implement it.

#include "pipeline/device/device_queue.hpp"
#include "pipeline/pulse/first_pass/partial_sums.hpp"
#include "pipeline/pulse/series_sums.hpp"

namespace beamsift {

// The loops that a back end supplies to the pulse search. Each runs on `queue`, under the rules of
// DeviceQueue. The type of each argument describes the operation's arrays.
struct PulseKernels : Kernels {
  using Kernels::Kernels;

  // The steps of cleaning a chunk, in order. The first writes `slices`, `states`, `scales`, `uses`, `eighths`
  // and `levels`. It is run again after the second if any beam needs that, and then also subtracts swells.
  virtual void measure_channels(const Cleaning& cleaning) = 0;
  // Subtracts multiples of `levels` from `plane`, in the beams whose `treatments` say so.
  virtual void subtract_common_mode(const Cleaning& cleaning) = 0;
  // Writes `live`, `weights`, `tallies` and the `cleaned` samples.
  virtual void store_chunk(const Cleaning& cleaning) = 0;
  // Writes `groups` and `alarms` from the `cleaned` samples.
  virtual void raise_alarms(const Cleaning& cleaning) = 0;
  // Makes the samples of `count` masks absent. They may overlap.
  virtual void mask_impulses(const ChunkSamples& cleaned, const ImpulseMask* masks, Index count) = 0;
  // The first pass over a chunk, in order: downsample() once, store_sums() for each stored stage, and
  // search_sums().
  virtual void downsample(const ChunkDownsampling& job) = 0;
  virtual void store_sums(const SumStage& stage) = 0;
  virtual void search_sums(const SumSearch& search) = 0;
  // The fits' operations on the history.
  virtual void sum_series(const SeriesSums& sums) = 0;
  virtual void erase(const Erasures& erasures) = 0;
};

}  // namespace beamsift
