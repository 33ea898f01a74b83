#pragma once

#include "pipeline/device/device_queue.hpp"
#include "pipeline/pulse/first_pass/partial_sums.hpp"

namespace beamsift {

// The loops that a back end supplies to the pulse search. Each argument's type documents its operation.
struct PulseKernels : Kernels {
  using Kernels::Kernels;

  // Writes the channels' states, scales and uses, and the spectra's quarter sums.
  virtual void measure_channels(const Cleaning& cleaning) = 0;
  // Decides for each beam, and subtracts it from the plane where it must.
  virtual void remove_common_mode(const Cleaning& cleaning) = 0;
  // Writes the spectra's tallies, and the chunk to its history, which holds that chunk alone.
  virtual void store_chunk(const Cleaning& cleaning) = 0;
  virtual void downsample(const ChunkDownsampling& downsampling) = 0;
  virtual void store_sums(const SumStage& stage) = 0;
  virtual void search_sums(const SumSearch& search) = 0;
  virtual void sum_series(const SeriesSums& sums) = 0;
  virtual void erase(const Erasures& erasures) = 0;
};

}  // namespace beamsift
