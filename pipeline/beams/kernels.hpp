#pragma once

// The loops that a back end supplies to the canceller. patches.hpp has the arithmetic that they run.

#include "pipeline/beams/cancelling.hpp"
#include "pipeline/device/device_queue.hpp"

namespace beamsift {

// Canceller calls these in the order in which they are declared.
struct BeamKernels : Kernels {
  using Kernels::Kernels;

  // For every patch, writes the references' covariances, their summary and their mean. Copies the references
  // to `kept` in the patches that are active.
  virtual void compare_references(const Cancelling& cancelling) = 0;
  // For every target and active patch, writes the linear system for the weights, and starts its Prediction.
  virtual void pose_predictions(const Cancelling& cancelling) = 0;
  // Once the systems are solved, subtracts each prediction that lowers the noise, and completes its
  // Prediction.
  virtual void subtract_predictions(const Cancelling& cancelling) = 0;
};

}  // namespace beamsift
