#pragma once

// The canceller, which removes noise-like interference that most beams share.
//
// Up to 16 beams are references. In each patch (see Stack), a beam's samples x are predicted from the
// references' samples r by least squares, and the prediction is subtracted:
//
//     (C + ridge I) w = c,  where C = mean(r r^T) and c = mean(x r)
//     x  becomes  (x - w . r), scaled to unit noise
//
// A source is in one beam and its neighbours, which never predict each other, so the source survives. Patches
// in which the references share nothing are not changed at all. docs/beams.md lists the rules and their
// limits.

#include "pipeline/beams/cancel_report.hpp"
#include "pipeline/beams/field.hpp"
#include "pipeline/beams/kernels.hpp"
#include "pipeline/device/arena.hpp"

namespace beamsift {

// Runs the canceller on one device queue, from one thread: train() once for each stack of beams, and then
// apply() once for each beam of that stack. Neither may be called unless the field cancels.
class Canceller {
 public:
  // The canceller's arrays in the back end's memory, for stacks up to the size of `widest`. It takes nothing
  // from the arena if the field does not cancel.
  struct Workspace {
    Workspace(const BeamField& field, const Stack& widest, Arena& arena);

    Index system_capacity = 0;  // how many linear systems are solved at once
    Cancelling arrays{};        // only its pointers are set
  };

  // `field` and the workspace's memory must outlive the canceller. `clip` is in standard deviations, and must
  // be so far out that clipping there takes no variance from noise.
  Canceller(const BeamField& field, const Workspace& work, float clip, std::unique_ptr<BeamKernels> kernels);

  // Measures what the references share, and writes their mean to the stack's beam BeamField::mean(). Only the
  // references need to be in the stack yet. Adds dead and identical references to `report`. The mean is
  // complete when this returns.
  void train(const Stack& beams, CancelReport& report);
  // Cancels some beams of the stack that was last trained on, in place, and adds the outcome to `report`. The
  // samples are complete when this returns.
  void apply(Range beams, CancelReport& report);

 private:
  const BeamField& field_;
  Index system_capacity_;
  std::unique_ptr<BeamKernels> kernels_;
  DeviceQueue& queue_ = kernels_->queue;
  Cancelling cancelling_;
};

}  // namespace beamsift
