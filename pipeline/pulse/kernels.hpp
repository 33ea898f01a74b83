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
  // Writes the spectra's tallies, and the span to its history, which holds that span alone.
  virtual void store_span(const Cleaning& cleaning) = 0;
  virtual void descend(const Descent& descent) = 0;
  virtual void store_rows(const RowStage& stage) = 0;
  virtual void search_rows(const RowSearch& search) = 0;
  virtual void sum_series(const SeriesSums& sums) = 0;
  virtual void erase(const Erasures& erasures) = 0;
};

}  // namespace beamsift
