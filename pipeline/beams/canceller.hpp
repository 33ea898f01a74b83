#pragma once

#include "pipeline/beams/cancel_report.hpp"
#include "pipeline/beams/field.hpp"
#include "pipeline/beams/kernels.hpp"
#include "pipeline/device/arena.hpp"

namespace beamsift {

// Takes out of each beam the noise that most beams share, by predicting it from the references.
class Canceller {
 public:
  // Its arrays, for stacks up to the size of `widest`. There are none if the field does not cancel.
  struct Workspace {
    Workspace(const BeamField& field, const Stack& widest, Arena& arena);

    Index system_capacity = 0;
    std::byte* kept = nullptr;
    PatchSummary* summaries = nullptr;
    float* covariances = nullptr;
    unsigned* predictors = nullptr;
    int* active = nullptr;
    double* matrices = nullptr;
    double* weights = nullptr;
    int* singular = nullptr;
    Prediction* predictions = nullptr;
  };

  // `clip` is in deviations, and so far out that noise loses no variance to it.
  Canceller(const BeamField& field, const Workspace& work, float clip, std::unique_ptr<BeamKernels> kernels);

  // Learns what the stack's references share, and writes their mean. Other beams need not be there yet.
  void train(const Stack& beams, CancelReport& report);
  // Cancels some beams of that stack. Like train(), it has finished when it returns.
  void apply(Range beams, CancelReport& report);

 private:
  const BeamField& field_;
  Workspace work_;
  std::unique_ptr<BeamKernels> kernels_;
  DeviceQueue& queue_ = kernels_->queue;
  Cancelling cancelling_{};
};

}  // namespace beamsift
