#pragma once

#include <vector>

#include "pipeline/pulse/dispersion.hpp"
#include "pipeline/pulse/first_pass/partial_sums.hpp"

namespace beamsift {

// A band stays on a rung until a pulse is smeared over this many of its samples in the mean channel.
// The next rung then still has two samples across the narrowest pulse that there can be.
constexpr double kSmearSamples = 4;

struct RowGrid {
  int span;
  int rungs;
  double min_sweep;  // spectra
  double max_sweep;
  double step;  // between neighbouring DMs, in a rung's samples across the row's own band
};

// The tables that rows.hpp describes. Rows of a stage are in order of rung.
struct RowPlan {
  RowPlan() = default;
  // Throws MemoryError if the tables would be past their limits.
  RowPlan(const Dispersion& dispersion, Index channels, const RowGrid& grid);

  struct Stage {
    std::vector<SumRow> rows;
    std::vector<Index> first_rows;  // of each rung
    int shift = 0;
    int limit = 0;
  };

  // What a searched row stands for.
  struct Trial {
    Range channels;
    double sweep;  // spectra
    double lag;    // the mean delay of its channels, in the rung's samples
  };

  std::vector<RowPlace> channel_rows;  // [rung][channel]
  std::vector<Stage> stored;
  Stage searched;
  std::vector<Trial> trials;
  std::vector<Term> terms;
  std::vector<Index> memories;  // for each rung, the spectra that a sample stays in its sums
  Index row_samples = 0;
  Index tail_samples = 0;
  Index cells = 0;
  float channel_variance = 0;
};

}  // namespace beamsift
