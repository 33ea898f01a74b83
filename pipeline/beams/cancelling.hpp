#pragma once

// The arguments of the cross-beam canceller's operations. docs/beams.md describes the method.

#include "pipeline/samples/stack.hpp"

namespace beamsift {

constexpr int kReferences = 16;

// What the references have in one patch. Sets of them are bits.
struct PatchSummary {
  float count;        // of the places that are trained on
  float correlation;  // the mean over all pairs
  unsigned live;
  unsigned distinct;  // live, and no copy of an earlier one
  int active;         // whether enough is common to them to be worth cancelling
};

enum class CancelResult : std::uint8_t { skipped, cancelled, singular };

// One beam in one active patch.
struct Prediction {
  float variance;  // of the beam, as it is
  bool copies_reference;
  CancelResult result;
  float gain;  // that restored unit noise, if it was cancelled
};

struct Cancelling {
  Stack beams;  // changed in place
  int references[kReferences];
  int reference_count;
  int mean;    // the beam that takes their mean
  float clip;  // a place is not trained on if a reference is further out than this
  Stack kept;  // the references' active patches, as they were
  PatchSummary* summaries;
  float* covariances;  // [patch][reference][reference]

  // One system for each target and active patch, in that order.
  Range targets;
  const unsigned* predictors;  // [beam]
  const int* active;
  int active_count;
  double* matrices;
  double* weights;
  const int* singular;
  Prediction* predictions;

  BEAMSIFT_KERNEL Index system_count() const { return targets.size() * active_count; }
};

}  // namespace beamsift
