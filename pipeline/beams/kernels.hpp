#pragma once

#include "pipeline/beams/cancelling.hpp"
#include "pipeline/device/device_queue.hpp"

namespace beamsift {

// The loops that a back end supplies to the canceller. Each argument's type documents its operation.
struct BeamKernels : Kernels {
  using Kernels::Kernels;

  // Writes the patches' covariances and summaries, the mean, and the kept references.
  virtual void compare_references(const Cancelling& cancelling) = 0;
  // The systems are solved between these two.
  virtual void pose_predictions(const Cancelling& cancelling) = 0;
  virtual void subtract_predictions(const Cancelling& cancelling) = 0;
};

}  // namespace beamsift
