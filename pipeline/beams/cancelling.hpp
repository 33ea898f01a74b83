#pragma once

// The data that the canceller's kernels work on. canceller.hpp outlines the method, and patches.hpp has its
// arithmetic.

#include "pipeline/samples/stack.hpp"

namespace beamsift {

// The most reference beams, and so the order of each linear system. The number is a judgement, not a
// measurement. More references would put less of their own noise into a prediction, but a covariance matrix
// costs their square. A set of references must fit the bits of an unsigned.
constexpr int kReferences = 16;

// What the references hold in one patch. In a set of references, bit i stands for reference i.
struct PatchSummary {
  float count;        // of the places that the weights are trained on
  float correlation;  // the mean over all pairs of live references, or 0 if that is negative
  unsigned live;      // the references that have data
  unsigned distinct;  // the live references that do not copy an earlier one
  int active;         // 1 if the references share enough noise to be worth cancelling
};

enum class CancelResult : std::uint8_t { skipped, cancelled, singular };

// The outcome for one beam in one active patch.
struct Prediction {
  float variance;  // of the beam before cancelling
  bool copies_reference;
  CancelResult result;
  float gain;  // the factor that restored unit noise after cancelling; otherwise 1
};

// The argument of all BeamKernels. Pointers are to the back end's memory.
struct Cancelling {
  Stack beams;                  // changed in place
  int references[kReferences];  // the index of each reference in `beams`
  int reference_count;
  // Where each reference starts in `beams` and in `kept`, in bytes, and 1. Those past the count have the
  // first one's starts, and 0.
  Index starts[2][kReferences];
  float in_use[kReferences];
  int mean;    // the beam of `beams` that receives the references' mean
  float clip;  // in standard deviations; a place is not trained on if any reference exceeds it
  Stack kept;  // a copy of the references' active patches from before cancelling; beam i is reference i
  PatchSummary* summaries;  // [patch]
  float* covariances;       // [patch][reference][reference]

  // The beams to cancel. Each has one linear system for each active patch, and systems are numbered as
  // [target][active patch].
  Range targets;
  unsigned* predictors;  // [beam]; the set of references that may predict it
  int* active;           // the indices of the active patches
  int active_count;
  double* matrices;         // [system][reference][reference]
  double* weights;          // [system][reference]; the right-hand sides, until they are solved
  int* singular;            // [system]
  Prediction* predictions;  // [system]

  BEAMSIFT_KERNEL Index system_count() const { return targets.size() * active_count; }
};

}  // namespace beamsift
