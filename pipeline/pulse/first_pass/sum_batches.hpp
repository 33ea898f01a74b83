#pragma once

// Gives the boxcars and the stored partial sums of a SumPlan their rings, divides each stage into batches,
// and makes the kernels' tables (partial_sums.hpp) from those.

#include <vector>

#include "pipeline/pulse/first_pass/sum_plan.hpp"

namespace beamsift {

// The tables, in the host's memory. All sizes are for one beam.
struct SumBatches {
  SumBatches() = default;
  // Throws MemoryError if a ring's offset would not fit its 32 bits.
  SumBatches(const SumPlan& plan, int chunk);

  // Where one of SumPlan::stages is in the tables.
  struct Stage {
    Range batches;  // in order of level
    Index first_stored;
  };

  std::vector<Stage> stages;
  std::vector<SumBatch> batches;
  std::vector<Stretch> stretches;
  std::vector<Term> terms;
  std::vector<SumRing> boxcars;  // as in ChunkDownsampling
  std::vector<StoredSum> stored;
  Index ring_samples = 0;  // SumStage::beam_rings
  Index teams = 0;
};

}  // namespace beamsift
