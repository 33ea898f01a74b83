#pragma once

// Gives the stored partial sums of a SumPlan their places in memory, and makes the kernels' tables from
// those. The layout changes the speed and the memory of the first pass, and never its result.

#include <vector>

#include "pipeline/pulse/first_pass/sum_plan.hpp"

namespace beamsift {

// Which partial sums are rings (partial_sums.hpp). A ring saves copying, but each beam must have its own.
enum class Rings { most, few };

// All sizes are for one beam. The plan must outlive the layout.
class SumLayout {
 public:
  // Throws MemoryError if a place would not fit its 32 bits.
  SumLayout(const SumPlan& plan, int chunk, Rings rings);

  const std::vector<SumPlace>& channel_places() const { return places_.front(); }
  // The table of one of the plan's stages, with its places filled in.
  std::vector<PartialSum> partials(std::size_t stage) const;
  std::vector<Term> terms() const;

  Index sum_samples = 0;      // the size of SumStore::samples
  Index carried_samples = 0;  // and of SumStore::carried

 private:
  SumPlace take_place(int longest_delay, int chunk, int level, Rings rings);

  const SumPlan& plan_;
  std::vector<std::vector<SumPlace>> places_;  // as SumPlan::longest_delays
};

}  // namespace beamsift
